import aws4 from 'aws4';
import { Refusal } from '../base/errors.js';

/** A request about to be sent upstream. */
export interface Outgoing {
  url: URL;
  method: string;
  path: string;
  headers: Record<string, string>;
  /** Absent if it is empty, since aws4 would sign a length and a type that are not sent. */
  body?: Buffer;
}

const SIGNED = /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)\//;

/**
 * Signs a SigV4 request again, since its signature covers the host that the client called. The keys come from the
 * environment, and are used only for a client on this machine or one that has the same key id.
 */
export function signAgain(request: Outgoing, fromLoopback: boolean, env: NodeJS.ProcessEnv = process.env): Outgoing {
  const [, keyId, signedRegion, service] = SIGNED.exec(request.headers.authorization ?? '') ?? [];
  if (!keyId) return request;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  const region = /\.([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com$/.exec(request.url.hostname)?.[1];
  if (!accessKeyId || !secretAccessKey || !(fromLoopback || keyId === accessKeyId)) {
    if (!region) return request;
    throw new Refusal(
      400,
      'this request is signed for mockllm\'s address and must be signed again: start mockllm with the client\'s AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (see "aws configure export-credentials"), or use a Bedrock API key',
    );
  }
  const kept = Object.entries(request.headers).filter(
    ([name]) => !/^(authorization|x-amz-date|x-amz-security-token)$/.test(name),
  );
  const { method, path, body, url } = request;
  const signed = aws4.sign(
    { method, path, body, host: url.host, service, region: region ?? signedRegion, headers: Object.fromEntries(kept) },
    { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN },
  );
  const headers = Object.entries(signed.headers ?? {}).map(([name, value]) => [name.toLowerCase(), `${value}`]);
  return { ...request, headers: Object.fromEntries(headers) };
}
