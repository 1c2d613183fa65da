// What the words next to a value say about it: that it is an id, and of what.

// A lookbehind reads backwards from the end, once. The same pattern anchored by `$` would be tried from every start.
const LABEL = /$(?<=((?:[A-Za-z]+ )?[A-Za-z_][\w-]*)(?: is| of)?[\s"'`*\\:=#/([>-]*)/;

/** The key, or the one or two words, just before a place in a text: `order_id`, `Order ID`. */
export function labelBefore(text: string, at: number): string {
  return LABEL.exec(text.slice(Math.max(0, at - 60), at))?.[1] ?? '';
}

/** The words of a key or a name, in lower case and singular: `openTickets` gives `open` and `ticket`. */
export function wordsIn(label: string): string[] {
  const words = label.match(/[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+/g) ?? [];
  return words.map((word) =>
    word
      .toLowerCase()
      .replace(/(?<=..)ies$/, 'y')
      .replace(/(?<=.[^su])s$/, ''),
  );
}

const ID_WORD = /^(?:id|p[gp]?id|[gu]?uid|(?:last)?rowid|oid|pk)$/;

/** Whether a label says that its value is an id. */
export const namesId = (label: string): boolean => ID_WORD.test(wordsIn(label).at(-1) ?? '');

const MEASURE_WORD =
  /^(?:quantity|qty|count|total|amount|price|cost|cent|balance|limit|offset|page|size|priority|rating|score|age|year|day|version)$/;

/** Whether a label says that its value is an amount of something, which no id is. */
export const namesMeasure = (label: string): boolean => MEASURE_WORD.test(wordsIn(label).at(-1) ?? '');

/** Whether a label says that its value is a code that people read, however random it looks. */
export const namesCode = (label: string): boolean =>
  /^(?:sku|model|flight|version|isbn)$/.test(wordsIn(label).at(-1) ?? '');

/** Whether the text before a number makes it a count of things, as `Open tickets: ` does. */
export const leadsToCount = (before: string): boolean =>
  /(?<![iI][dD]|[su])s["'*]* ?[:=][ *]*$/.test(before.slice(-12));

/** Words of keys and tools' names that name no thing of their own. */
const FILLER = new Set(
  `id uid uuid guid rowid lastrowid oid pk number num no the a it its has with where and or new last data result item row
  output content value get list find search lookup fetch read load create created make add insert inserted open update
  set delete remove close run exec execute call query sql sqlite db database bash shell command api http request tool`.split(
    /\s+/,
  ),
);

/** The thing that a key or a tool's name is about: `order` for `order_id` and `get_orders_by_user`; nothing for `id`. */
export function nounOf(label: string): string | undefined {
  const words = wordsIn(label);
  // `items` may be a list of anything, but `item_id` is an item's.
  if (words.join(' ').endsWith('item id')) return 'item';
  const end = words.findIndex((word, at) => at > 0 && /^(?:by|for|from|to)$/.test(word));
  return words.slice(0, end < 0 ? undefined : end).findLast((word) => !FILLER.has(word));
}

/** A table in SQL or in an argument of its own, or the last collection in a URL's path. */
const TABLE_OR_COLLECTION =
  /(?:\b(?:from|into|update) [\\"`]*(?:\w+\.)?|"(?:table|collection)": ?")(\w+)|\/([a-z_-]+s)(?:\/\d+)?\/?["?]/i;

/** The thing that a call is about. Where a tool runs any query or request, its arguments tell. */
export function subjectOf(tool = '', args = ''): string | undefined {
  const [, table, collection] = /\bjoin\b/i.test(args) ? [] : (TABLE_OR_COLLECTION.exec(args) ?? []);
  return nounOf(tool) ?? wordsIn(table ?? collection ?? '').at(-1);
}

/** Whether a call makes a new thing, whose id nobody can have asked for. */
export function isCreation(tool = '', args = ''): boolean {
  const verbs = /^(?:create|add|insert|new|make|place|submit|post|register|start)$/;
  return wordsIn(tool).some((word) => verbs.test(word)) || /\binsert into\b|"POST"/i.test(args);
}
