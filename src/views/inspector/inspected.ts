import type { Journal } from '../../journal/journal.js';
import type { CassetteStore } from '../../match/cassette-store.js';
import type { MissContext } from '../../match/miss.js';
import type { Player } from '../../transport/player.js';

/** The parts of a server that the inspector reads. */
export interface Inspected {
  settings: Pick<MissContext, 'commandFor'> & { record?: boolean; staged?: boolean };
  journal: Journal;
  store: CassetteStore;
  player: Player;
}
