import { readdirSync, readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';

type Environment = Readonly<Record<string, string | undefined>>;

export interface TrustOptions {
  /** PEM files and directories. If any is given, nothing else is trusted. */
  readonly paths?: readonly (string | undefined)[] | undefined;
  /** Whose variables count otherwise: those of Python's `ssl` module (the default), or of `requests`. */
  readonly like?: 'ssl' | 'requests' | undefined;
  /** The default is the process's. */
  readonly env?: Environment | undefined;
}

/** Options for `tls.connect` and `tls.createSecureContext`. */
export interface TrustStore {
  /** One PEM certificate each. */
  readonly ca: string[];
  /** As in Python 3.13, an intermediate CA is trusted without its root. */
  readonly allowPartialTrustChain: true;
}

/** Where Debian, Red Hat and SUSE keep their CAs. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];
const SYSTEM_DIRECTORY = '/etc/ssl/certs';
/** OpenSSL finds a certificate in a directory only by the link that `openssl rehash` makes. */
const HASHED_NAME = /^[0-9a-f]{8}\.\d+$/;
const CERTIFICATE = /-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]+-----END \1-----/g;

/**
 * Reads the CAs to trust. Clouds add their private CA to the system's store, which Node does not read by itself.
 * Throws if a path that was named cannot be read or holds no certificate.
 */
export function readTrustStore(options: TrustOptions = {}): TrustStore {
  return storeOf(readTexts(options));
}

/**
 * Reads the files at each call, and gives the same object until they change. Parsing costs ten times the reading.
 * @internal
 */
export function trustStoreReader(options: TrustOptions): () => TrustStore {
  let last: { texts: readonly string[]; store: TrustStore } | undefined;
  return () => {
    const texts = readTexts(options);
    if (!last || !isDeepStrictEqual(texts, last.texts)) last = { texts, store: storeOf(texts) };
    return last.store;
  };
}

function storeOf(texts: readonly string[]): TrustStore {
  const certificates = texts.flatMap((text) => text.match(CERTIFICATE) ?? []);
  return { ca: [...new Set(certificates)], allowPartialTrustChain: true };
}

/** The contents of each file that counts and holds a certificate. */
function readTexts({ paths = [], like, env = process.env }: TrustOptions): readonly string[] {
  const named = paths.flatMap((path) => path || []);
  if (named.length > 0) return readNamed(named);
  return [
    ...(like === 'requests' ? requestsDefaults(env) : sslDefaults(env)),
    // Giving Node any CA turns off this variable's own effect.
    ...ifReadable(inFile, env.NODE_EXTRA_CA_CERTS),
  ];
}

/** The file or directory that the environment names for Python's `requests`, if any. */
export function requestsBundle(env: Environment): string | undefined {
  return env.REQUESTS_CA_BUNDLE || env.CURL_CA_BUNDLE || undefined;
}

function requestsDefaults(env: Environment): readonly string[] {
  const bundle = requestsBundle(env);
  return bundle ? readNamed([bundle]) : systemBundle();
}

/** As OpenSSL's `SSL_CTX_set_default_verify_paths`, which passes over what is missing. */
function sslDefaults({ SSL_CERT_FILE: file, SSL_CERT_DIR: directories }: Environment): string[] {
  return [
    ...(file ? ifReadable(inFile, file) : systemBundle()),
    ...(directories || SYSTEM_DIRECTORY).split(delimiter).flatMap((each) => ifReadable(hashedIn, each)),
  ];
}

function systemBundle(): readonly string[] {
  for (const bundle of SYSTEM_BUNDLES) {
    const texts = ifReadable(inFile, bundle);
    if (texts.length > 0) return texts;
  }
  return rootCertificates;
}

function readNamed(paths: readonly string[]): string[] {
  const texts = paths.flatMap((path) => (statSync(path).isDirectory() ? inDirectory(path) : inFile(path)));
  if (texts.length === 0) throw new Error(`no PEM certificate is in ${paths.join(' or ')}`);
  return texts;
}

/** A directory that was never hashed can only be meant whole. */
function inDirectory(directory: string): string[] {
  const hashed = hashedIn(directory);
  return hashed.length > 0 ? hashed : inFiles(directory, readdirSync(directory));
}

function hashedIn(directory: string): string[] {
  const names = readdirSync(directory).filter((name) => HASHED_NAME.test(name));
  return inFiles(directory, names);
}

function inFiles(directory: string, names: readonly string[]): string[] {
  return names.flatMap((name) => ifReadable(inFile, join(directory, name)));
}

function inFile(file: string): string[] {
  const text = readFileSync(file, 'utf8');
  return text.search(CERTIFICATE) >= 0 ? [text] : [];
}

function ifReadable(read: (path: string) => string[], path: string | undefined): string[] {
  try {
    return path ? read(path) : [];
  } catch {
    return [];
  }
}
