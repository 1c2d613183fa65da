import type { Json } from '../base/json.js';

export const isEmbedding = (path: string, _json: Json): boolean => /embed/i.test(path);
