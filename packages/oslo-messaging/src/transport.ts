import { Broker, type RpcLogger } from './broker.js';
import { createClient, ReplyQueue, type ClientOptions, type RpcClient } from './client.js';
import { Link } from './link.js';
import { resolveOptions, type RabbitOptions } from './rabbit-options.js';
import { Server, type RpcServer, type ServerOptions } from './server.js';
import { parseTransportUrl } from './transport-url.js';

export interface TransportOptions {
  /** A `transport_url`: `rabbit://USER:PASSWORD@HOST:PORT[,...]/VHOST`. */
  url: string;
  /** The service's `control_exchange`, such as `neutron`. */
  exchange: string;
  rabbit?: Partial<RabbitOptions>;
  /** Larger messages are logged and dropped. Default: 16 MiB. */
  maxMessageBytes?: number;
  logger?: RpcLogger;
}

/**
 * One connection to a RabbitMQ cluster, for any number of RPC servers and clients.
 *
 * @example
 * const transport = new RpcTransport({ url, exchange: 'neutron' });
 * const running = transport.run(signal);
 * await transport.client({ topic: 'q-reports-plugin' }).call('has_alive_neutron_server');
 */
export class RpcTransport {
  readonly #link: Link;
  #replies: ReplyQueue | undefined;

  /** Throws if the URL or the options are wrong. Nothing connects before `run`. */
  constructor({ url, exchange, rabbit = {}, maxMessageBytes = 16 * 2 ** 20, logger }: TransportOptions) {
    const parsed = parseTransportUrl(url);
    const broker = new Broker(parsed, resolveOptions(rabbit, parsed.query), logger);
    this.#link = new Link(broker, exchange, maxMessageBytes);
  }

  /** Why there is no connection; undefined while there is one. */
  get problem(): string | undefined {
    return this.#link.broker.problem;
  }

  server(options: ServerOptions): RpcServer {
    return new Server(this.#link, options);
  }

  client(options: ClientOptions): RpcClient {
    return createClient(this.#link, () => (this.#replies ??= new ReplyQueue(this.#link)), options);
  }

  /** Connects and reconnects until the signal aborts, then lets the servers finish. It runs once. */
  run(signal: AbortSignal): Promise<void> {
    return this.#link.run(signal);
  }
}
