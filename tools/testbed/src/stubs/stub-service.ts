import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type RequestListener,
} from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Sandbox } from '@ovnkeeper/testing';

export interface StubRequest {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface StubReply {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export interface StubOptions {
  /** Answers 401 unless this accepts the request's token. */
  keystone?: { accepts(token: unknown): boolean };
  tls?: ServerOptions;
}

/** A JSON service on loopback that records its requests, and can be stopped and started on one port. */
export abstract class StubService {
  readonly requests: StubRequest[] = [];
  /** Answers in the stub's place, unless it gives undefined. A promise that never settles hangs the request. */
  intercept: ((request: StubRequest) => StubReply | undefined | Promise<StubReply | undefined>) | undefined;
  readonly #options: StubOptions;
  readonly #server;
  #port = 0;

  constructor(sandbox: Sandbox, options: StubOptions = {}) {
    this.#options = options;
    const listener: RequestListener = (request, response) => {
      this.#serve(request).then(
        ({ status, body, headers }) => {
          response.writeHead(status, { 'content-type': 'application/json', ...headers });
          response.end(JSON.stringify(body));
        },
        () => response.destroy(),
      );
    };
    this.#server = options.tls ? createTlsServer(options.tls, listener) : createServer(listener);
    sandbox.defer(() => this.stop());
  }

  get url(): string {
    return `${this.#options.tls ? 'https' : 'http'}://127.0.0.1:${this.#port}`;
  }

  /** The requests that were not GETs, as `PUT /path`. */
  get writes(): string[] {
    return this.requests
      .filter(({ method }) => method !== 'GET')
      .map(({ method, path }) => `${method} ${path}`);
  }

  /** Starts listening; after `stop`, on the same port. */
  async resume(): Promise<this> {
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  async stop(): Promise<void> {
    if (!this.#server.listening) return;
    this.#server.close().closeAllConnections();
    await once(this.#server, 'close');
  }

  protected abstract answer(request: StubRequest): StubReply;

  async #serve(incoming: IncomingMessage): Promise<StubReply> {
    const { method = '', headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(incoming.url ?? '', this.url);
    const body: unknown = JSON.parse((await text(incoming)) || 'null');
    const request = { method, path, query, headers, body };
    this.requests.push(request);
    if (this.#options.keystone?.accepts(headers['x-auth-token']) === false) return { status: 401 };
    return (await this.intercept?.(request)) ?? this.answer(request);
  }
}
