import { readFileSync } from 'node:fs';
import { createSecureContext, type SecureContext } from 'node:tls';
import { trustStoreReader, type TrustStore } from '@ovnkeeper/trust-store';

/** PEM files. They are read again for each new connection, so they can be rotated in place. */
export interface NovaTls {
  /** A file or a directory. Without it, the authorities that Python's `requests` trusts. */
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
  /** Accepts any server certificate. */
  insecure?: boolean | undefined;
}

/** What those files hold. */
export interface Pems {
  trust: TrustStore | undefined;
  cert: string | undefined;
  key: string | undefined;
}

export function secureContextOf({ trust, cert, key }: Pems): SecureContext {
  return createSecureContext({ ...trust, cert, key });
}

/** Reads the files at each call, and gives the same object until they change. Throws, also now, if they are unusable. */
export function pemReader(tls: NovaTls): () => Pems {
  const readTrust = tls.insecure ? undefined : trustStoreReader({ paths: [tls.caFile], like: 'requests' });
  let last: Pems | undefined;
  const read = (): Pems => {
    try {
      const trust = readTrust?.();
      const [cert, key] = [tls.certFile, tls.keyFile].map((file) =>
        file ? readFileSync(file, 'utf8') : undefined,
      );
      if (!last || last.trust !== trust || last.cert !== cert || last.key !== key) {
        const pems = { trust, cert, key };
        secureContextOf(pems);
        last = pems;
      }
      return last;
    } catch (cause) {
      const names = [tls.caFile, tls.certFile, tls.keyFile].filter(Boolean).join(', ');
      throw new Error(`cannot use the TLS files for Nova (${names}): ${(cause as Error).message}`, { cause });
    }
  };
  read();
  return read;
}
