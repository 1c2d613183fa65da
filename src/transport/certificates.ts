// This file is bundled by itself, and loaded only by a run that intercepts.
import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { isIP, isIPv4 } from 'node:net';
import { performance } from 'node:perf_hooks';
import { AsnConvert } from '@peculiar/asn1-schema';
import {
  GeneralName,
  GeneralSubtree,
  GeneralSubtrees,
  id_ce_nameConstraints,
  NameConstraints,
} from '@peculiar/asn1-x509';
import * as x509 from '@peculiar/x509';
import type { Authority } from './decrypter.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY = 86_400_000;
const crypto = webcrypto as Crypto;

/** From yesterday, for clocks that lag, for a month. A test may have faked `Date.now`, so the time comes from elsewhere. */
function validity(): { notBefore: Date; notAfter: Date } {
  const now = performance.timeOrigin + performance.now();
  return { notBefore: new Date(now - DAY), notAfter: new Date(now + 30 * DAY) };
}

/** Limits an authority to some names. A kind of name that it does not mention would be free, so addresses are shut out. */
function limitedTo(names: string[]): x509.Extension {
  const subtrees = (bases: Partial<GeneralName>[]): GeneralSubtrees =>
    new GeneralSubtrees(bases.map((base) => new GeneralSubtree({ base: new GeneralName(base) })));
  const permitted = names.map((name) =>
    isIP(name) ? { iPAddress: `${name}/${isIPv4(name) ? 32 : 128}` } : { dNSName: name },
  );
  const constraints = new NameConstraints({
    permittedSubtrees: subtrees(permitted),
    excludedSubtrees: names.some(isIP) ? undefined : subtrees([{ iPAddress: '0.0.0.0/0' }, { iPAddress: '::/0' }]),
  });
  return new x509.Extension(id_ce_nameConstraints, true, AsnConvert.serialize(constraints));
}

/** Makes an authority that can vouch for some names and addresses, and for no others. */
export async function createAuthority(names: string[]): Promise<Authority> {
  const [keys, serverKeys] = await Promise.all([
    crypto.subtle.generateKey(ALGORITHM, false, ['sign', 'verify']),
    crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']),
  ]);
  const identifier = await x509.SubjectKeyIdentifierExtension.create(keys.publicKey, false, crypto);
  const root = await x509.X509CertificateGenerator.createSelfSigned(
    {
      // Clients look an issuer up by its name, and one run may be inside another.
      name: `CN=mockllm run ${identifier.keyId.slice(0, 8)}`,
      keys,
      signingAlgorithm: ALGORITHM,
      ...validity(),
      extensions: [
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        identifier,
        limitedTo(names),
      ],
    },
    crypto,
  );
  const key = KeyObject.from(serverKeys.privateKey as webcrypto.CryptoKey).export({ type: 'pkcs8', format: 'pem' });

  async function issue(hosts: string[]): Promise<{ key: string; cert: string }> {
    const leaf = await x509.X509CertificateGenerator.create(
      {
        subject: 'O=mockllm',
        issuer: root.subjectName,
        publicKey: serverKeys.publicKey,
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        ...validity(),
        extensions: [
          new x509.BasicConstraintsExtension(false, undefined, true),
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension(
            hosts.map((value): x509.JsonGeneralName => ({ type: isIP(value) ? x509.IP : x509.DNS, value })),
          ),
          // Python refuses a certificate without this.
          new x509.AuthorityKeyIdentifierExtension(identifier.keyId),
        ],
      },
      crypto,
    );
    return { key: `${key}`, cert: leaf.toString('pem') };
  }

  return { certificate: `${root.toString('pem')}\n`, issue };
}
