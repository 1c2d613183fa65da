import { resolve } from 'node:path';
import type { ReplyContext, ReplyInput } from '../answer/scripts.js';
import { checkName } from '../cassette/load.js';
import type { Mock } from '../server/mock.js';
import type { Begun } from '../suite/worker.js';
import type { Link } from './link.js';

/** A reply whose `file` is found from this process's working folder, which may not be the run's. */
function located<T extends ReplyInput | undefined>(reply: T): T {
  if (typeof reply === 'function') return (async (request: ReplyContext) => located(await reply(request))) as T;
  const file = (reply as { file?: unknown } | undefined)?.file;
  return typeof file === 'string' ? ({ ...(reply as object), file: resolve(file) } as T) : reply;
}

/** What is no list is passed on as it is, for the server to refuse. */
const allLocated = <T extends ReplyInput[] | undefined>(steps: T): T =>
  Array.isArray(steps) ? (steps.map(located) as T) : steps;

/** The `mock` of a test whose session is in the run's process. */
export function remoteMock(link: Link, { name, url, port, token, inspectorUrl }: Begun): Mock {
  const blocking =
    <T>(member: string) =>
    (...args: unknown[]): T =>
      link.callBlocking('mock', name, member, ...args);
  const awaited =
    <T>(member: string) =>
    (...args: unknown[]): Promise<T> =>
      link.call('mock', name, member, ...args);
  const mock: Mock = {
    url,
    port,
    token,
    inspectorUrl,
    get env() {
      return blocking<Mock['env']>('env')();
    },
    queue: {
      push: (...turns) => blocking<void>('queue.push')(...allLocated(turns)),
      left: blocking('queue.left'),
      toYaml: blocking('queue.toYaml'),
      save: (file) => awaited<void>('queue.save')(resolve(file)),
    },
    urlFor: (cassette) => `${url}/@${encodeURIComponent(checkName(cassette))}`,
    script: (marker, steps, options) => blocking<void>('script')(marker, allLocated(steps), options),
    rule: (rule) => blocking<void>('rule')({ ...rule, reply: located(rule.reply), steps: allLocated(rule.steps) }),
    fault: blocking('fault'),
    gate: blocking('gate'),
    waitFor: awaited('waitFor'),
    journal: blocking('journal'),
    turns: blocking('turns'),
    onExchange(listener) {
      let isListening = true;
      blocking('onExchange')(
        async (...args: Parameters<typeof listener>) => void (isListening && (await listener(...args))),
      );
      return () => {
        isListening = false;
      };
    },
    recordedAt: blocking('recordedAt'),
    summary: blocking('summary'),
    failures: blocking('failures'),
    info: blocking('info'),
    reset: blocking('reset'),
    close: awaited('close'),
    async [Symbol.asyncDispose]() {
      await mock.close();
    },
  };
  return mock;
}
