/** Adds an item to the list under a key. */
export function pushTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!lists.get(key)?.push(item)) lists.set(key, [item]);
}

/** Items by a key, in the order in which the keys first appear. */
export function groupBy<T, Key>(items: T[], keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) pushTo(groups, keyOf(item), item);
  return groups;
}

/** The items of some lists, in one. `flat` takes many times as long for each item. */
export function concatAll<T>(lists: T[][]): T[] {
  const all: T[] = [];
  lists.forEach((list) => {
    for (let at = 0; at < list.length; at++) all.push(list[at] as T);
  });
  return all;
}
