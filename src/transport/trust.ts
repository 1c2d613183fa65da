import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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

/** The file that a variable names, if it is there. */
const fileIn = (name: string, env: NodeJS.ProcessEnv): string | undefined =>
  env[name] && statSync(env[name], { throwIfNoEntry: false })?.isFile() ? env[name] : undefined;

/** The certificates in a file. Such a file may hold a private key too, which must not be copied. */
const certificatesIn = (file: string): string[] =>
  readFileSync(file, 'latin1').match(
    /-----BEGIN (TRUSTED )?CERTIFICATE-----[^-]+-----END (TRUSTED )?CERTIFICATE-----/g,
  ) ?? [];

/** The roots by which upstreams are verified, where the user's variables add any that Node would not read. */
export function upstreamRoots(env: NodeJS.ProcessEnv): string[] | undefined {
  const files = Object.keys(REPLACING).flatMap((name) => fileIn(name, env) ?? []);
  if (files.length === 0) return undefined;
  const all = new Set([...files, ...ADDING.flatMap((name) => fileIn(name, env) ?? [])]);
  return [...tls().rootCertificates, ...[...all].flatMap(certificatesIn)];
}

/** The files by which a command's clients trust one more authority, besides all that they trust already. */
export class TrustFiles {
  /** The file of that authority alone. */
  readonly authority: string;
  readonly variables: Record<string, string> = {};
  readonly #folder = mkdtempSync(join(tmpdir(), 'mockllm-ca-'));

  constructor(certificate: string, env: NodeJS.ProcessEnv) {
    const written = new Map<string | undefined, string>();
    const withAuthority = (source?: string): string => {
      const file = written.get(source) ?? join(this.#folder, `${written.size}.pem`);
      const roots = (): readonly string[] =>
        source === 'node' ? tls().rootCertificates : source ? certificatesIn(source) : [];
      if (!written.has(source)) writeFileSync(file, [...roots(), certificate].join('\n'));
      written.set(source, file);
      return file;
    };
    const rootsOf = (name: string | undefined): string =>
      name === undefined
        ? (SYSTEM_BUNDLES.find(existsSync) ?? 'node')
        : (fileIn(name, env) ?? rootsOf(REPLACING[name]));
    this.authority = withAuthority();
    for (const name of ADDING) this.variables[name] = withAuthority(fileIn(name, env));
    for (const name of Object.keys(REPLACING))
      if (env[name] || !ONLY_IF_SET.includes(name)) this.variables[name] = withAuthority(rootsOf(name));
  }

  remove(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
