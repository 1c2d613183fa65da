import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { BIN, folder } from './harness.js';

// Tests that intercept run their programs in a network that has only loopback, so no call can leave the machine.

const IS_ROOT = process.getuid?.() === 0;
const UNSHARE = [...(IS_ROOT ? [] : ['--map-root-user']), '--net', '--mount'];
const SET_UP = 'ip link set lo up && mount --bind "$0" /etc/hosts && exec "$@"';
const PATH = [dirname(process.execPath), process.env.PATH, '/usr/sbin', '/sbin'].join(':');

/** Keeps the namespace open, and hands the test ports that listen inside it. */
const KEEPER = `process.on('message', (address) => {
  const server = require('node:net').createServer();
  server.listen(address, () => process.send('listening', server, () => server.close()));
}).send('ready')`;

/** Whether this machine can make such a network. Use it as `describe.skipIf(!canIsolate)`. */
export const canIsolate =
  spawnSync('unshare', [...UNSHARE, 'sh', '-c', SET_UP, '/etc/hosts', 'true'], { env: { PATH } }).status === 0;

/** A self-signed certificate for some names. `file` holds it, for a variable such as NODE_EXTRA_CA_CERTS. */
export function certificateFor(...names) {
  const dir = folder();
  const [file, keyFile] = [join(dir, 'cert.pem'), join(dir, 'key.pem')];
  const alternatives = names.map((name) => `${/^[\d.]+$/.test(name) ? 'IP' : 'DNS'}:${name}`);
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=upstream'.split(' ');
  const more = ['-addext', `subjectAltName=${alternatives}`, '-out', file, '-keyout', keyFile];
  execFileSync('openssl', [...request, ...more], { stdio: 'ignore' });
  return { file, cert: readFileSync(file, 'utf8'), key: readFileSync(keyFile, 'utf8') };
}

/** A network that ends with the test. In it each of `hosts` resolves to 127.0.0.1, and no other name resolves. */
export async function namespace(hosts = []) {
  const home = folder({ hosts: `127.0.0.1 localhost ${hosts.join(' ')}\n` });
  const keeper = spawn('unshare', [...UNSHARE, 'sh', '-c', SET_UP, join(home, 'hosts'), 'node', '-e', KEEPER], {
    env: { PATH },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  onTestFinished(() => void keeper.kill());
  await once(keeper, 'message');

  /** Starts a program inside, with no variables but PATH, HOME and `env`. `exited` gives its code and output. */
  function start(command, { env, cwd = home } = {}) {
    const user = IS_ROOT ? [] : ['--user', '--preserve-credentials'];
    const enter = ['--target', `${keeper.pid}`, ...user, '--net', '--mount', `--wd=${cwd}`];
    const child = spawn('nsenter', [...enter, ...command], { env: { PATH, HOME: home, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].on('data', (chunk) => {
        output[name] += chunk;
      });
    }
    onTestFinished(() => void child.kill('SIGKILL'));
    return { child, output, exited: once(child, 'close').then(([code, signal]) => ({ code, signal, ...output })) };
  }

  return {
    start,
    /** Runs a program inside to its end. */
    run: (command, options) => start(command, options).exited,
    /** Runs the CLI inside to its end. */
    cli: (args, options) => start([process.execPath, BIN, ...args], options).exited,
    /** Has a server of the test's own process listen inside. Await one before the next. It gives a function that stops it. */
    async listen(server, port, host = '127.0.0.1') {
      keeper.send({ port, host });
      const [, handle] = await once(keeper, 'message');
      const sockets = new Set();
      server.on('connection', (socket) => sockets.add(socket));
      await once(server.listen(handle), 'listening');
      const stop = () => {
        server.close();
        for (const socket of sockets) socket.destroy();
      };
      onTestFinished(stop);
      return stop;
    },
  };
}
