// X.509 certificates (RFC 5280). This file is bundled by itself, and loaded only by a run that intercepts.
import { generateKeyPairSync, hash, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import { isIP, isIPv4 } from 'node:net';
import { performance } from 'node:perf_hooks';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';
import type { Authority } from './decrypter.js';

const ECDSA_WITH_SHA256 = new x509.AlgorithmIdentifier({ algorithm: '1.2.840.10045.4.3.2' });
const [COMMON_NAME, ORGANIZATION] = ['2.5.4.3', '2.5.4.10'];
const DAY = 86_400_000;

/** One of the two parties to a certificate. */
interface Party {
  name: x509.Name;
  publicKey: KeyObject;
  privateKey: KeyObject;
}

const newKeys = (): Omit<Party, 'name'> => generateKeyPairSync('ec', { namedCurve: 'P-256' });

const derOf = (key: KeyObject): Buffer => key.export({ type: 'spki', format: 'der' });

function nameOf(type: string, printableString: string): x509.Name {
  const attribute = new x509.AttributeTypeAndValue({ type, value: new x509.AttributeValue({ printableString }) });
  return new x509.Name([new x509.RelativeDistinguishedName([attribute])]);
}

const extension = (extnID: string, value: object, critical = false): x509.Extension =>
  new x509.Extension({ extnID, critical, extnValue: new OctetString(AsnConvert.serialize(value)) });

/** The extensions that say what a key may be used for, which is always to do with TLS servers. */
const usage = (constraints: Partial<x509.BasicConstraints>, flags: x509.KeyUsageFlags): x509.Extension[] => [
  extension(x509.id_ce_basicConstraints, new x509.BasicConstraints(constraints), true),
  extension(x509.id_ce_keyUsage, new x509.KeyUsage(flags), true),
  extension(x509.id_ce_extKeyUsage, new x509.ExtendedKeyUsage([x509.id_kp_serverAuth])),
];

/** Limits an authority to some names. A kind of name that it does not mention would be free, so addresses are shut out. */
function limitedTo(names: string[]): x509.Extension {
  const subtrees = (bases: Partial<x509.GeneralName>[]): x509.GeneralSubtrees =>
    new x509.GeneralSubtrees(bases.map((base) => new x509.GeneralSubtree({ base: new x509.GeneralName(base) })));
  const permitted = names.map((name) =>
    isIP(name) ? { iPAddress: `${name}/${isIPv4(name) ? 32 : 128}` } : { dNSName: name },
  );
  const constraints = new x509.NameConstraints({
    permittedSubtrees: subtrees(permitted),
    excludedSubtrees: names.some(isIP) ? undefined : subtrees([{ iPAddress: '0.0.0.0/0' }, { iPAddress: '::/0' }]),
  });
  return extension(x509.id_ce_nameConstraints, constraints, true);
}

/** A signed certificate as PEM. It holds from yesterday, for clocks that lag, for a month. */
function certify(subject: Party, issuer: Party, extensions: x509.Extension[]): string {
  // A test may have faked `Date.now`.
  const now = performance.timeOrigin + performance.now();
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // The first byte keeps it positive, and without leading zeros.
    serialNumber: Uint8Array.of(1, ...randomBytes(15)).buffer,
    signature: ECDSA_WITH_SHA256,
    issuer: issuer.name,
    validity: new x509.Validity({ notBefore: new Date(now - DAY), notAfter: new Date(now + 30 * DAY) }),
    subject: subject.name,
    subjectPublicKeyInfo: AsnConvert.parse(derOf(subject.publicKey), x509.SubjectPublicKeyInfo),
    extensions: new x509.Extensions(extensions),
  });
  const signature = sign('sha256', Buffer.from(AsnConvert.serialize(tbsCertificate)), issuer.privateKey);
  const certificate = new x509.Certificate({
    tbsCertificate,
    signatureAlgorithm: ECDSA_WITH_SHA256,
    signatureValue: Uint8Array.from(signature).buffer,
  });
  return new X509Certificate(Buffer.from(AsnConvert.serialize(certificate))).toString();
}

/** Makes an authority that can vouch for some names and addresses, and for no others. */
export async function createAuthority(names: string[]): Promise<Authority> {
  const keys = newKeys();
  const keyId = hash('sha256', derOf(keys.publicKey), 'buffer').subarray(0, 20);
  // Clients look an issuer up by its name, and one run may be inside another.
  const root = { ...keys, name: nameOf(COMMON_NAME, `mockllm run ${keyId.toString('hex', 0, 4)}`) };
  const certificate = certify(root, root, [
    ...usage({ cA: true, pathLenConstraint: 0 }, x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign),
    extension(x509.id_ce_subjectKeyIdentifier, new x509.SubjectKeyIdentifier(keyId)),
    limitedTo(names),
  ]);
  const server = { ...newKeys(), name: nameOf(ORGANIZATION, 'mockllm') };

  async function issue(hosts: string[]): Promise<{ key: string; cert: string }> {
    const altNames = hosts.map((host) => new x509.GeneralName(isIP(host) ? { iPAddress: host } : { dNSName: host }));
    const keyIdentifier = new x509.KeyIdentifier(keyId);
    const cert = certify(server, root, [
      ...usage({ cA: false }, x509.KeyUsageFlags.digitalSignature),
      extension(x509.id_ce_subjectAltName, new x509.SubjectAlternativeName(altNames)),
      // Python refuses a certificate without this.
      extension(x509.id_ce_authorityKeyIdentifier, new x509.AuthorityKeyIdentifier({ keyIdentifier })),
    ]);
    return { key: `${server.privateKey.export({ type: 'pkcs8', format: 'pem' })}`, cert };
  }

  return { certificate, issue };
}
