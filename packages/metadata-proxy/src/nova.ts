import { createHmac } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { errors, Pool } from 'undici';
import type { Body } from './guest-request.js';
import type { Instance } from './instances.js';
import { novaConnector, type ReadPems } from './nova-connector.js';
import type { NovaTls } from './nova-tls.js';
import { Refusal } from './refusal.js';
import { relay } from './relay.js';

export interface NovaOptions {
  /** Scheme, host and port of Nova's metadata API, such as `http://127.0.0.1:8775`. */
  url: string;
  /** Nova's `[neutron] metadata_proxy_shared_secret`. */
  sharedSecret: string;
  tls?: NovaTls | undefined;
  /** How long Nova may stay silent. 60 seconds by default. */
  timeoutMs?: number | undefined;
}

export interface NovaRequest {
  instance: Instance;
  address: string;
  method: string;
  path: string;
  body: Body | undefined;
}

const CONNECTION_LOST = new Set(['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE']);

/** Asks Nova in the name of an instance. No header of the guest's gets through. */
export class Nova {
  readonly timeoutMs: number;
  readonly #sharedSecret: string;
  readonly #keptAlive: Pool;
  readonly #usedOnce: Pool;

  constructor({ url, sharedSecret, tls, timeoutMs = 60_000 }: NovaOptions, readPems?: ReadPems) {
    this.timeoutMs = timeoutMs;
    this.#sharedSecret = sharedSecret;
    // The pools have no size limit: a request never waits for another's connection.
    const options = {
      connect: novaConnector(tls, readPems),
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    };
    this.#keptAlive = new Pool(url, options);
    this.#usedOnce = new Pool(url, { ...options, pipelining: 0 });
  }

  async forward(request: NovaRequest, guest: ServerResponse): Promise<void> {
    try {
      await this.#send(request, guest);
    } catch (cause) {
      if (cause instanceof Refusal) throw cause;
      if (cause instanceof errors.HeadersTimeoutError) {
        throw new Refusal(504, 'the metadata service did not answer in time', { cause });
      }
      throw new Refusal(503, 'the metadata service cannot be reached; try again later', { cause });
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#keptAlive.destroy(), this.#usedOnce.destroy()]);
  }

  async #send({ instance, address, method, path, body }: NovaRequest, guest: ServerResponse): Promise<void> {
    const signature = createHmac('sha256', this.#sharedSecret).update(instance.instanceId).digest('hex');
    const headers = {
      'X-Forwarded-For': address,
      'X-Instance-ID': instance.instanceId,
      'X-Tenant-ID': instance.projectId,
      'X-Instance-ID-Signature': signature,
      ...(body && { 'Content-Length': String(body.length) }),
    };
    const options = { method, path, headers, body: body?.content ?? null };

    // Only a plain GET shares a connection. A body that Nova left unread would pass for the next
    // request, and from then on each guest would receive the answer meant for the one before.
    if (method === 'GET' && !body) {
      try {
        return await relay(this.#keptAlive, options, guest);
      } catch (error) {
        // Nova may close an idle connection just as it is used again.
        if (guest.headersSent || !CONNECTION_LOST.has((error as NodeJS.ErrnoException).code ?? ''))
          throw error;
      }
    }
    return relay(this.#usedOnce, options, guest);
  }
}
