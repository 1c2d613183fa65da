import { slug } from '../cassette/load.js';
import { socketProtocolAt } from '../protocols/sockets.js';
import type { LiveRequest } from '../request/live-request.js';

/** What stands in a prompt for a per-run value, a secret, a stored reply or an attachment. */
const PLACEHOLDERS = /‹\w+›|\[(REDACTED|continues .*?|(image|attachment) \w+)\]/g;

const ID_IN_PATH = /\/[^/]*\d{3}[^/]*/g;

/** A cassette's name, made of the first words of a text whose per-run values and secrets have been replaced. */
export const nameFrom = (text: string): string => slug(text.replace(PLACEHOLDERS, ' '));

/** The cassette for a request that names none: after its first prompt, or else its path. It is the same in every run. */
export function defaultNameOf(live: LiveRequest): string {
  // Sessions open alike, so those of one API, or else of one path, share a cassette. A request that stands alone need not.
  const { socket, path } = live.call;
  const protocol = socket && socketProtocolAt(path);
  if (socket && (live.http !== undefined || !protocol?.isStateless))
    return nameFrom(live.mask(`ws ${protocol?.dialect.api ?? path.replace(ID_IN_PATH, '')}`));
  // Redaction comes first, since a secret that has been cut or made into a name can no longer be recognised.
  const first = live.redactor.text(live.words[0] ?? '');
  // An MCP server has one cassette, whatever is asked of it.
  const line = live.call.mcp ? first.split(' ', 2).join(' ') : first;
  // A request line keeps its host, and loses its scheme, its port, its query and whatever looks like an id.
  const text = live.call.reading
    ? first.slice(0, 2000)
    : line
        .replace(/https?:\/\/([^/:]*)(:\d+)?/, '$1')
        .replace(/\?.*/, '')
        .replace(ID_IN_PATH, '');
  return nameFrom(live.mask(text));
}
