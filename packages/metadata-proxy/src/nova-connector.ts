import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { readTrustStore } from '@ovnkeeper/trust-store';
import { buildConnector } from 'undici';

/** PEM files. They are read again for each new connection, so they can be rotated in place. */
export interface NovaTls {
  /** A file or a directory. Without it, the authorities that Python's `requests` trusts. */
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
  /** Accepts any server certificate. */
  insecure?: boolean | undefined;
}

const CONNECT_TIMEOUT_MS = 10_000;

/** Opens connections to Nova. Throws at once if the TLS files are unusable. */
export function novaConnector(tls: NovaTls | undefined): buildConnector.connector {
  if (!tls) return buildConnector({ timeout: CONNECT_TIMEOUT_MS });
  const files = [tls.caFile, tls.certFile, tls.keyFile];
  let built: { pems: string; connector: buildConnector.connector } | undefined;

  const current = (): buildConnector.connector => {
    try {
      const trust = tls.insecure ? undefined : readTrustStore({ paths: [tls.caFile], like: 'requests' });
      const [cert, key] = [tls.certFile, tls.keyFile].map((file) =>
        file ? readFileSync(file, 'utf8') : undefined,
      );
      const pems = [trust?.ca, cert, key].join();
      // Parsing a bundle of authorities costs far more than reading it.
      if (built?.pems !== pems) {
        const secureContext = createSecureContext({ ...trust, cert, key });
        const options = { secureContext, rejectUnauthorized: !tls.insecure, timeout: CONNECT_TIMEOUT_MS };
        built = { pems, connector: buildConnector(options) };
      }
      return built.connector;
    } catch (cause) {
      const names = files.filter(Boolean).join(', ');
      throw new Error(`cannot use the TLS files for Nova (${names}): ${(cause as Error).message}`, { cause });
    }
  };

  current();
  return (options, callback) => {
    try {
      current()(options, callback);
    } catch (error) {
      callback(error as Error, null);
    }
  };
}
