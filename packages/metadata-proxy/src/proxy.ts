import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { bodyOf, callerOf, pathOf } from './guest-request.js';
import type { Caller, FindInstances, Instance } from './instances.js';
import type { ReadPems } from './nova-connector.js';
import { Nova, type NovaOptions } from './nova.js';
import { Refusal } from './refusal.js';
import { listenOnUnixSocket, type ListenOptions } from './unix-socket.js';

export interface Logger {
  debug(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

export interface MetadataProxyOptions {
  nova: NovaOptions;
  findInstances: FindInstances;
  /** A larger request body gets 413. 128 KiB by default. */
  maxBodyBytes?: number | undefined;
  /** A request that has not wholly arrived by then gets 408. 30 seconds by default. */
  requestTimeoutMs?: number | undefined;
  logger?: Logger | undefined;
  /** Called once for each request that was parsed. The status is 499 if the answer was not delivered. */
  onAnswer?: ((answer: { status: number; seconds: number }) => void) | undefined;
}

export interface MetadataProxy {
  /** Listens on a Unix socket. It replaces a dead socket's file, and refuses a live one's. */
  listen(socketPath: string, options?: ListenOptions): Promise<void>;
  /** Stops listening, and gives the requests in flight `graceMs` (5 seconds by default) to finish. */
  close(graceMs?: number): Promise<void>;
}

/** A proxy that tells which instance a request from haproxy belongs to, and forwards it to Nova. */
export function createMetadataProxy(options: MetadataProxyOptions): MetadataProxy {
  return new ProxyServer(options);
}

const MAX_HEADER_BYTES = 16 * 1024;
const NOT_DELIVERED = 499;

export class ProxyServer implements MetadataProxy {
  readonly #options: MetadataProxyOptions;
  readonly #nova: Nova;
  readonly #server: Server;
  /** The one exchange that each connection is allowed. */
  readonly #exchanges = new WeakMap<Duplex, ServerResponse>();

  constructor(options: MetadataProxyOptions, readPems?: ReadPems) {
    const { requestTimeoutMs = 30_000 } = options;
    this.#options = options;
    this.#nova = new Nova(options.nova, readPems);
    this.#server = createServer({
      maxHeaderSize: MAX_HEADER_BYTES,
      requestTimeout: requestTimeoutMs,
      connectionsCheckingInterval: Math.ceil(requestTimeoutMs / 10),
      requireHostHeader: false,
    });
    // Node drops headers beyond a count, and haproxy's come last: a guest's copy would stand alone.
    this.#server.maxHeadersCount = 0;
    // Ends a guest that never reads its answer.
    this.#server.timeout = requestTimeoutMs + 2 * this.#nova.timeoutMs;
    this.#server
      .on('request', (request, response) => this.#accept(request, response))
      .on('clientError', (error, socket) => this.#refuseConnection(socket, parseRefusal(error)))
      .on('connect', (_request, socket) => {
        socket.on('error', () => socket.destroy());
        this.#refuseConnection(socket, new Refusal(400, 'tunnels are not served'));
      });
  }

  listen(socketPath: string, options: ListenOptions = {}): Promise<void> {
    return listenOnUnixSocket(this.#server, socketPath, options);
  }

  /** Takes over a socket that another process has bound. */
  async listenOn(fd: number, backlog: number): Promise<void> {
    await once(this.#server.listen({ fd }, backlog), 'listening');
  }

  async close(graceMs = 5000): Promise<void> {
    const deadline = setTimeout(() => this.#server.closeAllConnections(), graceMs);
    await new Promise((resolve) => this.#server.close(resolve));
    clearTimeout(deadline);
    await this.#nova.close();
  }

  #accept(request: IncomingMessage, response: ServerResponse): void {
    // haproxy opens a connection for each request, so a second one was hidden in the first and its
    // identity headers are the guest's own. This reply is never sent, but it makes Node stop reading.
    if (this.#exchanges.has(request.socket)) return refuse(response, new Refusal(400, 'pipelined request'));
    this.#exchanges.set(request.socket, response);

    const started = performance.now();
    response.once('close', () => {
      const status = response.writableFinished ? response.statusCode : NOT_DELIVERED;
      this.#options.onAnswer?.({ status, seconds: (performance.now() - started) / 1000 });
    });
    void this.#serve(request, response);
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { logger, maxBodyBytes = 128 * 1024 } = this.#options;
    const { method = 'GET' } = request;
    let caller: Caller | undefined;
    try {
      caller = callerOf(request);
      const path = pathOf(request);
      const instance = await this.#identify(caller);
      const body = await bodyOf(request, maxBodyBytes);
      await this.#nova.forward({ instance, address: caller.address, method, path, body }, response);

      const fields = { ...caller, ...instance, method, path, status: response.statusCode };
      if (fields.status === 403) logger?.warn(fields, 'Nova refused; do the shared secrets match?');
      else if (fields.status >= 500) logger?.warn(fields, 'Nova failed to serve a metadata request');
      else logger?.debug(fields, 'Nova answered a metadata request');
    } catch (error) {
      // A response hears of its socket's end only later, and would pass for delivered.
      if (!response.destroyed && !response.socket?.destroyed) this.#fail(response, caller, error);
    }
  }

  #fail(response: ServerResponse, caller: Caller | undefined, error: unknown): void {
    const { logger } = this.#options;
    const refusal = error instanceof Refusal ? error : new Refusal(500, 'internal error', { cause: error });
    const cause = refusal.cause instanceof Error ? refusal.cause.message : undefined;
    if (response.headersSent) {
      logger?.warn({ ...caller, cause }, 'a metadata answer was cut short');
      response.destroy();
    } else {
      logger?.warn(
        { ...caller, status: refusal.status, reason: refusal.message, cause },
        'refused a metadata request',
      );
      refuse(response, refusal);
    }
  }

  async #identify(caller: Caller): Promise<Instance> {
    const [instance, ...others] = await this.#options.findInstances(caller);
    if (instance?.instanceId && others.length === 0) return instance;
    const cause = others.length > 0 ? new Error(`${others.length + 1} ports have this address`) : undefined;
    throw new Refusal(404, 'no instance is known at this address', { cause });
  }

  #refuseConnection(socket: Duplex, refusal: Refusal): void {
    const exchange = this.#exchanges.get(socket);
    // Whatever follows a whole request is ignored; its answer closes the connection.
    if (exchange?.req.complete && socket.writable) return;
    if (socket.writable && !exchange?.headersSent) socket.write(refusal.toWire());
    socket.destroy();
  }
}

function refuse(response: ServerResponse, refusal: Refusal): void {
  response.writeHead(refusal.status, refusal.headers).end(refusal.body);
}

function parseRefusal({ code }: NodeJS.ErrnoException): Refusal {
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') return new Refusal(408, 'the request did not arrive in time');
  if (code === 'HPE_HEADER_OVERFLOW') return new Refusal(431, `the limit is ${MAX_HEADER_BYTES} bytes`);
  return new Refusal(400, 'the request is not valid HTTP');
}
