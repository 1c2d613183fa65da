import {
  chmodSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MockllmError, messageOf } from '../base/errors.js';
import { lazyRequire } from '../base/lazy-require.js';

const tls = lazyRequire<typeof import('node:tls')>('node:tls');

/** Variables whose file adds to the roots that a client has. */
const ADDING = ['NODE_EXTRA_CA_CERTS', 'DENO_CERT'];

/** Variables whose file replaces those roots, each with the one that its clients read next. */
const REPLACING: Record<string, string | undefined> = {
  SSL_CERT_FILE: undefined,
  CURL_CA_BUNDLE: 'SSL_CERT_FILE',
  REQUESTS_CA_BUNDLE: 'CURL_CA_BUNDLE',
  AWS_CA_BUNDLE: 'REQUESTS_CA_BUNDLE',
  CODEX_CA_CERTIFICATE: 'SSL_CERT_FILE',
};

/** These are set only where the user has set them. Go's AWS SDK refuses the first beside an HTTP client of the app's. */
const ONLY_IF_SET = ['AWS_CA_BUNDLE', 'CODEX_CA_CERTIFICATE'];

/** Where systems keep their roots. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** The certificates in a file, or in a folder's files. A file may hold a private key too, which must not be copied. */
function certificatesIn(path: string | undefined, mayBeFolder = true): string[] {
  if (!path || !existsSync(path)) return [];
  if (statSync(path).isDirectory())
    return mayBeFolder ? readdirSync(path).flatMap((name) => certificatesIn(join(path, name), false)) : [];
  return readFileSync(path, 'latin1').match(/-----BEGIN [A-Z ]*CERTIFICATE-----[^-]+-----END [A-Z ]+-----/g) ?? [];
}

/** The roots by which upstreams are verified, where the user's variables add any that Node would not read. */
export function upstreamRoots(env: NodeJS.ProcessEnv): string[] | undefined {
  const rootsIn = (names: string[]): string[] =>
    [...new Set(names.map((name) => env[name]))].flatMap((path) => certificatesIn(path));
  const roots = rootsIn([...Object.keys(REPLACING), 'SSL_CERT_DIR']);
  return roots.length > 0 ? [...new Set([...tls().rootCertificates, ...roots, ...rootsIn(ADDING)])] : undefined;
}

/** What a client trusts where no variable names a file. */
function defaultRoots(env: NodeJS.ProcessEnv): string[] {
  const bundle = SYSTEM_BUNDLES.find(existsSync);
  return [...(bundle ? [readFileSync(bundle, 'utf8')] : tls().rootCertificates), ...certificatesIn(env.SSL_CERT_DIR)];
}

/** A folder that programs of any user can read, since a command may start some as another. */
function newFolder(): string {
  try {
    const folder = mkdtempSync(join(tmpdir(), 'mockllm-ca-'));
    chmodSync(folder, 0o755);
    return folder;
  } catch (error) {
    throw new MockllmError(
      `cannot write the run's certificate; set TMPDIR to a folder that can be written: ${messageOf(error)}`,
    );
  }
}

/** The files by which a command's clients trust one more authority, besides all that they trust already. */
export class TrustFiles {
  /** The file of that authority alone. */
  readonly authority: string;
  readonly variables: Record<string, string> = {};
  readonly #folder = newFolder();

  constructor(certificate: string, env: NodeJS.ProcessEnv) {
    process.once('exit', this.remove);
    const write = (name: string, roots: string[]): string => {
      const file = join(this.#folder, `${name.toLowerCase()}.pem`);
      writeFileSync(file, [...new Set(roots), certificate].join('\n'));
      return file;
    };
    // Several variables often name one file.
    const copies = new Map<string | undefined, string | undefined>();
    const copyOf = (name: string): string | undefined => {
      const roots = copies.has(env[name]) ? [] : certificatesIn(env[name]);
      if (roots.length > 0) copies.set(env[name], write(name, roots));
      return copies.get(env[name]);
    };
    this.authority = write('ca', []);
    for (const name of ADDING) this.variables[name] = copyOf(name) ?? this.authority;
    for (const [name, next] of Object.entries(REPLACING))
      if (env[name] || !ONLY_IF_SET.includes(name))
        this.variables[name] = copyOf(name) ?? this.variables[next ?? ''] ?? write(name, defaultRoots(env));
  }

  readonly remove = (): void => {
    process.off('exit', this.remove);
    rmSync(this.#folder, { recursive: true, force: true });
  };
}
