import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { startMock } from '../../dist/index.js';
import { AGENTS } from './agents.js';

// Holds a conversation with one agent, recording or replaying it, and prints what happened as JSON.
// It runs inside the network namespace, and so does every server and agent that it starts.

if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('refusing to run an agent with a network');

const { name, bin, cassettes, record, overHttp, turns } = JSON.parse(process.argv[2]);
const agent = AGENTS[name];

/** A stand-in model. It makes the calls of each of a turn's steps, and then signs off. Side calls get a side answer. */
function model({ tools, step, prompt, body }) {
  if (JSON.stringify(body.generationConfig ?? {}).includes('application/json'))
    return JSON.stringify({ complexity_reasoning: 'Simple.', complexity_score: 1 });
  if (tools.length === 0) return 'A side answer';
  const { steps, answer } = turns.findLast((turn) => prompt.includes(turn.prompt));
  return steps[step]?.map(([action, ...args]) => agent[action](...args)) ?? answer;
}

// A provider that refuses sockets makes an agent use HTTP.
const refusal = join(process.env.HOME, 'refusal.yaml');
writeFileSync(refusal, 'http: WS /v1/responses\nerror: { status: 426 }\n');
const upstream = record ? await startMock({ cassettes: overHttp ? refusal : undefined }) : undefined;
upstream?.rule({ label: 'model', reply: model });
const mock = await startMock({ cassettes, speed: 'max', record, upstream: upstream?.url });
const env = { ...process.env, ...agent.setUp(mock.url, process.env.HOME) };

const runs = [];
for (const [index, { prompt }] of turns.entries()) {
  const child = spawn(join(bin, name), agent.command(prompt, index > 0), {
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 60_000,
  });
  const [stdout, stderr, [code]] = await Promise.all([
    child.stdout.toArray(),
    child.stderr.toArray(),
    once(child, 'close'),
  ]);
  runs.push({ code, stdout: stdout.join(''), stderr: stderr.join('') });
}
const journal = mock.journal();
const summary = await mock.close();
await upstream?.close();
console.log(JSON.stringify({ runs, journal, summary }));
