import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { addressUrl, parseListenAddress } from './listen-address.js';

const LOOPBACK_OF: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

interface Readiness {
  readonly ready: boolean;
  /** By name: `ok`, or why not. */
  readonly checks: Readonly<Record<string, string>>;
}

/**
 * Asks the listener that was started with this `listen`. Throws if there is none, or it is silent.
 * @internal
 */
export async function askReadiness(listen: string, timeoutMs = 5000): Promise<Readiness> {
  const { host, port } = parseListenAddress(listen);
  const url = `${addressUrl({ host: LOOPBACK_OF[host] ?? host, port })}/readyz`;
  const { get } = await import('node:http');
  const signal = AbortSignal.timeout(timeoutMs);
  let body: Partial<Readiness> | null;
  try {
    const [response] = (await once(get(url, { signal, agent: false }), 'response')) as [IncomingMessage];
    body = (await json(response).catch(() => null)) as typeof body;
    signal.throwIfAborted();
  } catch (cause) {
    if (signal.aborted) throw new Error(`${url} gave no answer in ${timeoutMs / 1000} s`);
    throw new Error(`cannot ask ${url}`, { cause });
  }
  if (typeof body?.ready !== 'boolean' || !body.checks)
    throw new Error(`what answers at ${url} is not ovnkeeper`);
  return { ready: body.ready, checks: body.checks };
}
