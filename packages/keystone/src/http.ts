import { withDeadline } from '@ovnkeeper/work-queue';
import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { readTrustStore } from '@ovnkeeper/trust-store';
import type { Agent, buildConnector } from 'undici';
import { KeystoneError } from './errors.js';

export interface HttpOptions {
  /** PEM files, read again for each new connection, since they are rotated in place. Default: the system's CAs. */
  readonly caFile?: string | undefined;
  readonly certFile?: string | undefined;
  readonly keyFile?: string | undefined;
  /** Do not check servers' certificates. */
  readonly insecure?: boolean | undefined;
  readonly tlsMinVersion?: '1.2' | '1.3' | undefined;
  /** In OpenSSL's form. */
  readonly tlsCiphers?: string | undefined;
  /** Where `REQUESTS_CA_BUNDLE` and its like are looked up. The default is the process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** For each request, from connecting to the last byte. One minute by default. */
  readonly timeoutMs?: number | undefined;
}

export interface ServiceRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Below the service's endpoint, with its query: `/os-server-external-events`. */
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Sent as JSON. */
  readonly body?: unknown;
  readonly signal?: AbortSignal | undefined;
}

export interface ServiceResponse {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  /** Parsed if it is JSON, otherwise the text; undefined when empty. */
  readonly body: unknown;
}

const maxResponseBytes = 64 * 1024 * 1024;

/** JSON over HTTP. Redirects are not followed, so a token goes nowhere but where it was sent. */
export class Http {
  readonly #options: HttpOptions;
  #agent: Promise<Agent> | undefined;
  #tls: { material: object; context: SecureContext } | undefined;

  constructor(options: HttpOptions) {
    this.#options = options;
  }

  async send(base: string, request: ServiceRequest): Promise<ServiceResponse> {
    const { method, path, body, signal } = request;
    const { timeoutMs = 60_000 } = this.#options;
    const url = joinUrl(base, path);
    const agent = await (this.#agent ??= this.#createAgent());
    const timeoutError = (): Error => new Error(`no answer within ${timeoutMs} ms`);
    return withDeadline({ ms: timeoutMs, parent: signal, timeoutError }, async (deadline) => {
      const response = await agent.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: {
          accept: 'application/json',
          'user-agent': 'ovnkeeper',
          ...(body !== undefined && { 'content-type': 'application/json' }),
          ...request.headers,
        },
        body: body === undefined ? null : JSON.stringify(body),
        signal: deadline,
      });
      const text = await response.body.text();
      return { status: response.statusCode, headers: response.headers, body: parseBody(text) };
    }).catch((cause: unknown) => {
      signal?.throwIfAborted();
      const { message, code } = cause as NodeJS.ErrnoException;
      throw new KeystoneError('unreachable', `cannot reach ${url.origin}: ${message || code}`, { cause });
    });
  }

  async close(): Promise<void> {
    await (await this.#agent)?.destroy();
  }

  /** undici costs time and memory to load, which a process that sends nothing is spared. */
  async #createAgent(): Promise<Agent> {
    const undici = await import('undici');
    const connect: buildConnector.connector = (target, callback) => {
      this.#readTls(target.protocol)
        .then((tls) => undici.buildConnector(tls)(target, callback))
        .catch((error: Error) => callback(error, null));
    };
    return new undici.Agent({
      connect,
      maxResponseSize: maxResponseBytes,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }

  async #readTls(protocol: string): Promise<buildConnector.BuildOptions> {
    if (protocol !== 'https:') return {};
    const { caFile, certFile, keyFile, insecure = false, tlsMinVersion, tlsCiphers, env } = this.#options;
    const material = {
      ...(!insecure && readTrustStore({ paths: [caFile], like: 'requests', env })),
      ...(tlsMinVersion && { minVersion: `TLSv${tlsMinVersion}` as const }),
      ...(tlsCiphers && { ciphers: tlsCiphers }),
      // One file may hold both the certificate and its key.
      ...(certFile && { cert: await readFile(certFile), key: await readFile(keyFile || certFile) }),
    };
    // Parsing a system's store blocks the process for tens of milliseconds.
    if (!this.#tls || !isDeepStrictEqual(this.#tls.material, material)) {
      this.#tls = { material, context: createSecureContext(material) };
    }
    return { rejectUnauthorized: !insecure, secureContext: this.#tls.context };
  }
}

/** Some catalogs end an endpoint with its major version and some do not, so a path may name it again. */
function joinUrl(base: string, path: string): URL {
  const root = base.replace(/\/+$/, '');
  const version = /^\/v\d+(?=\/)/.exec(path)?.[0];
  return new URL(root + (version && root.endsWith(version) ? path.slice(version.length) : path));
}

function parseBody(text: string): unknown {
  if (text === '') return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
