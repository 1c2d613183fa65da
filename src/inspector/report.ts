import type { Session } from '../server/session.js';

/** A run as one self-contained HTML file. */
export function renderReport(session: Session): string {
  return JSON.stringify(session.summary());
}
