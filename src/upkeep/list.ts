import { usageOfExchange } from '../answer/reply-in.js';
import { count, oneLine } from '../base/text.js';
import type { Cassette } from '../cassette/cassette.js';
import { totalUsage } from '../journal/total-usage.js';
import { ageOf } from './read.js';

/** A cassette in figures. Those that no exchange reports are `null`. */
export interface Listing {
  name: string;
  file: string;
  exchanges: number;
  turns: number;
  models: string[];
  tokens: { input: number | null; output: number | null };
  cost: number | null;
  /** Of its oldest recording. */
  recordedAt: string | null;
  ageDays: number | null;
  problem?: string;
}

/** Sums up a cassette. */
export function listingOf({ name, file, entries, problem }: Cassette): Listing {
  const exchanges = entries.map((entry) => entry.exchange);
  const { input = null, output = null, cost = null } = totalUsage(exchanges.map(usageOfExchange));
  const turns = exchanges
    .filter(({ http }) => http === undefined)
    .map(({ marker, earlier, prompt, turn = 1, when, queue }, index) =>
      JSON.stringify([marker ?? [earlier, prompt], turn, when, queue && index]),
    );
  const [oldest] = exchanges.flatMap(({ wire }) => wire?.at ?? []).sort((a, b) => Date.parse(a) - Date.parse(b));
  const age = ageOf(oldest);
  return {
    name,
    file,
    exchanges: exchanges.length,
    turns: new Set(turns).size,
    models: [...new Set(exchanges.flatMap(({ request }) => request?.model || []))],
    tokens: { input, output },
    cost,
    recordedAt: oldest ?? null,
    ageDays: age === undefined ? null : Math.floor(age),
    problem,
  };
}

/** Listings as a table with totals. */
export function describeListings(listings: Listing[]): string {
  const row = (title: string, of: Listing[], age: number | null): string[] => {
    const total = (pick: (listing: Listing) => number | null): number | null => {
      const known = of.flatMap((listing) => pick(listing) ?? []);
      return known.length > 0 ? known.reduce((sum, value) => sum + value) : null;
    };
    const cost = total((one) => one.cost);
    return [
      title,
      total((one) => one.exchanges),
      total((one) => one.turns),
      total((one) => one.tokens.input),
      total((one) => one.tokens.output),
      cost === null ? null : `$${cost.toFixed(4)}`,
      age === null ? null : `${age}d`,
    ].map((cell) => `${cell ?? '-'}`);
  };
  const header = ['CASSETTE', 'EXCHANGES', 'TURNS', 'TOKENS IN', 'TOKENS OUT', 'COST', 'AGE'];
  const rows = [
    header,
    ...listings.map((listing) => row(oneLine(listing.file, 300), [listing], listing.ageDays)),
    row(count(listings.length, 'cassette'), listings, null),
  ];
  const widths = header.map((_, at) => rows.reduce((most, cells) => Math.max(most, cells[at]?.length ?? 0), 0));
  return rows
    .map((cells) => cells.map((cell, at) => cell[at === 0 ? 'padEnd' : 'padStart'](widths[at] ?? 0)).join('  '))
    .join('\n');
}
