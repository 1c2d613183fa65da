import type { ControlRoutes } from '../server/control.js';
import type { Session } from '../server/session.js';

/** The inspector's routes. */
export function inspectorRoutes(session: Session): ControlRoutes {
  return { 'GET /': () => session.journal.traces().map((trace) => trace.outline()) };
}
