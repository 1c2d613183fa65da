/** How the cassettes differ from a git ref. It is what `mockllm diff --json` prints. */
export interface Review {
  ref: string;
  /** Only those that differ. */
  cassettes: CassetteChange[];
  /** How many exchanges were added, removed and changed, and the tokens of those. */
  totals: { added: number; removed: number; changed: number; tokens: TokenChange };
}

export interface CassetteChange {
  file: string;
  status: 'added' | 'removed' | 'renamed' | 'changed';
  /** Its former path, if it was renamed. */
  from?: string;
  /** Why it could not be compared. */
  problem?: string;
  conversations: ConversationChange[];
}

export interface ConversationChange {
  /** Its opening words or its request line, on one line. */
  title: string;
  exchanges: ExchangeChange[];
}

export interface ExchangeChange {
  status: 'added' | 'removed' | 'changed';
  /** Where it stands in its conversation, such as `turn 2 step 1`. */
  position: string;
  /** Its line in the file, or in the former file if it was removed. */
  line: number;
  changes: PartChange[];
  tokens: TokenChange;
  /** The fields of the response that the provider added or dropped, such as `usage.cost`. */
  fields: { added: string[]; dropped: string[] };
}

/** One part of an exchange, whole on each side. A side that lacks it is empty. */
export interface PartChange {
  /** Whether the model was shown it, said it or called it, or it is how the reply ended. */
  about: 'shown' | 'said' | 'called' | 'outcome';
  /** Such as `system prompt`, `the result of get_order` or `reply`. */
  part: string;
  before: string;
  after: string;
}

/** A side is absent where it reports no tokens. */
export interface TokenChange {
  before?: { input: number; output: number };
  after?: { input: number; output: number };
}
