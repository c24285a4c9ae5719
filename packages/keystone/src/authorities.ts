import { readFile } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';

/** Where Debian, Red Hat and SUSE keep the CAs that their Python trusts. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];

/** Clouds add their private CA to the system's store, which Node does not read by itself. */
export async function defaultAuthorities(): Promise<string[]> {
  const { REQUESTS_CA_BUNDLE, NODE_EXTRA_CA_CERTS } = process.env;
  const system = await firstReadable([REQUESTS_CA_BUNDLE, ...SYSTEM_BUNDLES]);
  // Naming any CA turns off this variable's own effect.
  const extra = await firstReadable([NODE_EXTRA_CA_CERTS]);
  return [...(system ? [system] : rootCertificates), ...(extra ? [extra] : [])];
}

async function firstReadable(files: readonly (string | undefined)[]): Promise<string | undefined> {
  for (const file of files) {
    const text = file && (await readFile(file, 'utf8').catch(() => undefined));
    if (text) return text;
  }
  return undefined;
}
