import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';

/** Whether the program or the working folder can load the `openai` package. */
function hasOpenai(): boolean {
  try {
    return [process.argv[1] ?? '', 'index.js']
      .flatMap((file) => createRequire(resolve(file)).resolve.paths('openai') ?? [])
      .some((folder) => existsSync(join(folder, 'openai')));
  } catch {
    // The working folder has been removed, or may not be read.
    return false;
  }
}

/**
 * `new AzureOpenAI({ endpoint })` throws while OPENAI_BASE_URL is set, and without an endpoint it takes that URL for
 * Azure's. So in a project that has the `openai` package, mockllm's value is hidden from that one constructor.
 * `realm` is the global object, of which Jest gives each test file its own.
 */
export function hideBaseUrlFromAzure(
  realm: { process: { env: NodeJS.ProcessEnv } } & Pick<typeof globalThis, 'structuredClone'> = globalThis,
): void {
  if (!hasOpenai()) return;
  const isHidden = ({ OPENAI_BASE_URL: url, MOCKLLM_URL: server }: NodeJS.ProcessEnv): boolean =>
    Boolean(server && url?.startsWith(server)) &&
    /^ +at new _?AzureOpenAI\b/m.test(new Error().stack?.split('\n', 5).join('\n') ?? '');
  const original = realm.process.env;
  const hiding = new Proxy(original, {
    get: (env, name: string) => (name === 'OPENAI_BASE_URL' && isHidden(env) ? undefined : env[name]),
    set: (env, name, value) => Reflect.set(env, name, value),
  });
  realm.process.env = hiding;
  // A Proxy cannot be cloned.
  const clone = realm.structuredClone;
  realm.structuredClone = (value, options) => clone(value === hiding ? (original as typeof value) : value, options);
}
