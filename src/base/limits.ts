/** One mebibyte. */
export const MB = 1024 * 1024;

/** Input past these is refused. docs/limits.md states them for users. */
export const LIMITS = {
  /** A request body, before and after decompression. */
  requestBytes: 128 * MB,
  /** A reply being recorded, or rendered from a cassette. */
  replyBytes: 128 * MB,
  /** Frames in one reply. */
  frames: 1_000_000,
  /** One WebSocket message. */
  messageBytes: 32 * MB,
  /** All the messages of one WebSocket, both ways. */
  sessionBytes: 1024 * MB,
  /** Exchanges on one WebSocket. */
  sessionExchanges: 20_000,
  /** Levels of arrays and objects in JSON. */
  nesting: 200,
  /** Arrays and objects in one JSON text. */
  containers: 2_000_000,
} as const;
