import { answering } from '../support/chat.js';
import { cli, folder, provider } from '../support/harness.js';

/** An app that asks each of its arguments and swallows every error. It exits with `EXIT`. */
export const APP = `
for (const content of process.argv.slice(2).filter((word) => !word.startsWith('-'))) {
  const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: 'Bearer ' + process.env.OPENAI_API_KEY },
    body: JSON.stringify({ model: process.env.MODEL ?? 'gpt-test', stream: true, messages: [{ role: 'user', content }] }),
  });
  const deltas = (await response.text()).matchAll(/"content":"(.*?)"/g);
  console.log(response.ok ? Array.from(deltas, ([, text]) => text).join('') : response.status);
}
process.exitCode = Number(process.env.EXIT ?? 0);
`;

export const echo = ({ messages }) => `You said ${messages.at(-1).content}`;

/** A project with that app, a provider on loopback, and ways to run the CLI there. */
export async function project(files = {}, answer = echo) {
  const cwd = folder({ 'app.mjs': APP, 'cassettes/.keep': '', ...files });
  const upstream = await provider(answering(answer));
  const mockllm = (args, env) => cli(args, { cwd, env });
  const run = (flags, words, env) => mockllm(['run', ...flags, '--', process.execPath, 'app.mjs', ...words], env);
  const record = (words, env, flags = []) => run(['--record', '--upstream', upstream.url, ...flags], words, env);
  return { cwd, upstream, mockllm, run, record };
}
