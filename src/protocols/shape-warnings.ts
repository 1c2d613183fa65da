import type { JsonObject } from '../base/json.js';
import { lazyRequire } from '../base/lazy-require.js';

const shapes = lazyRequire<typeof import('./request-shapes/index.js')>('#request-shapes');

/** Unknown keys and wrong types in a request. The schemas are loaded when this is first asked. */
export function shapeWarningsOf(api: string, body: JsonObject): string[] {
  return shapes().shapeWarnings(api, body);
}
