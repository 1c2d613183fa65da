import * as v from 'valibot';
import { Refusal } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';

// `mockllm mcp` posts each of its client's messages as the second line of a body. The first line is this envelope.

/** What a stdio server may be called. The name stands in URLs, request lines and file names. */
export const SERVER_NAME = /^[\p{L}\p{N}_@][\p{L}\p{N}_@./-]{0,99}$/u;

const envelopeSchema = v.object({
  /** The port on loopback, and the secret path, at which that process takes messages for the real server. */
  port: v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(65_535)),
  key: v.pipe(v.string(), v.uuid()),
  /** The credentials in the real server's environment and command line. */
  secrets: v.array(v.string()),
  /** The source of each pattern that the command was told to redact. */
  redact: v.array(v.string()),
});

export type Envelope = v.InferOutput<typeof envelopeSchema>;

/** The body that carries a message. */
export const enveloped = (envelope: Envelope, message: string): string => `${JSON.stringify(envelope)}\n${message}`;

/** The two parts of such a body. */
export function openEnvelope(body: Buffer): { envelope: Envelope; bytes: Buffer } {
  const end = body.indexOf('\n');
  const { success, output } = v.safeParse(envelopeSchema, parseJson(body.toString('utf8', 0, end)));
  if (!success) throw new Refusal(400, 'only `mockllm mcp` of the same version may post to this path');
  return { envelope: output, bytes: body.subarray(end + 1) };
}
