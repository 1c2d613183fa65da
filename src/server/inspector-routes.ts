import * as v from 'valibot';
import { numeric, only, validate } from '../base/validate.js';
import { pageHtml } from '../views/inspector/html.js';
import { Inspection } from '../views/inspector/inspection.js';
import { Content, type ControlRoutes, found } from './control.js';
import type { Session } from './session.js';

/** The page holds the rest of its Content-Security-Policy, so a report has it too. This part works only as a header. */
const PAGE_HEADERS = { 'content-security-policy': "frame-ancestors 'none'", 'referrer-policy': 'no-referrer' };

const updateSchema = only({
  after: v.optional(numeric(0), 0),
  open: v.optional(v.pipe(v.string(), v.regex(/^[\d.]*$/, 'expected ids joined by dots')), ''),
});

/** The inspector's page, and the routes that it reads. */
export function inspectorRoutes(session: Session): ControlRoutes {
  const inspection = new Inspection(session);
  return {
    'GET /': () => new Content('text/html', pageHtml(), PAGE_HEADERS),
    'GET /inspector/update': ({ query }) => {
      const { after, open } = validate(updateSchema, query);
      return inspection.update(after, open.split('.').map(Number));
    },
    'GET /inspector/exchanges/:id': ({ id }) =>
      found(inspection.exchange(Number(id)), `the journal has no exchange ${id}`),
    'GET /inspector/cassettes': () => inspection.cassettes(),
    'GET /inspector/unused': () => inspection.unused(),
    'GET /inspector/recordings/:id': ({ id }) =>
      found(inspection.recording(Number(id)), `the cassettes have no exchange ${id}`),
  };
}
