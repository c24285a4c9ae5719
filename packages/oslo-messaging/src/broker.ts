import { abortable, pause } from '@ovnkeeper/work-queue';
import { randomInt } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from 'node:tls';
import { readTrustStore } from '@ovnkeeper/trust-store';
import type { ChannelModel } from 'amqplib';
import { messageOf } from './errors.js';
import type { RabbitOptions } from './rabbit-options.js';
import type { BrokerAddress, TransportUrl } from './transport-url.js';

const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;

/** The part of pino's interface that this package uses. */
export interface RpcLogger {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
}

/** One connection, kept open to whichever broker of the list will have it. */
export class Broker {
  readonly options: RabbitOptions;
  readonly logger: RpcLogger | undefined;
  /** Why there is no connection; undefined while there is one. */
  problem: string | undefined = 'not connected yet';
  readonly #url: TransportUrl;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #connection: ChannelModel | undefined;

  constructor(url: TransportUrl, options: RabbitOptions, logger: RpcLogger | undefined) {
    this.#url = url;
    this.options = options;
    this.logger = logger;
  }

  /** Waits until there is a connection. */
  async connection(signal: AbortSignal): Promise<ChannelModel> {
    while (!this.#connection) await once(this.#events, 'connected', { signal });
    return this.#connection;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { ssl, rabbit_retry_interval, rabbit_retry_backoff, rabbit_interval_max } = this.options;
    const { chain, name } = certificateChecks(this.options);
    if (ssl && !name) {
      this.logger?.warn(
        { unchecked: chain ? 'name' : 'certificate' },
        "RabbitMQ's identity is not checked: that takes ssl_ca_file and ssl_enforce_hostname_verification",
      );
    }

    let failedRounds = 0;
    while (!signal.aborted) {
      for (const address of this.#brokersInTurn()) {
        if (!signal.aborted && (await this.#use(address, signal))) failedRounds = 0;
      }
      const seconds = rabbit_retry_interval + rabbit_retry_backoff * failedRounds++;
      await pause(Math.min(seconds, rabbit_interval_max) * 1000, signal);
    }
    this.problem = 'stopped';
  }

  /** A random start spreads the processes of a service over the cluster. */
  #brokersInTurn(): BrokerAddress[] {
    const { brokers } = this.#url;
    const start = randomInt(brokers.length);
    return [...brokers.slice(start), ...brokers.slice(0, start)];
  }

  /** Returns once the connection has ended, with whether it was ever open. */
  async #use(address: BrokerAddress, signal: AbortSignal): Promise<boolean> {
    const broker = `${address.hostname}:${address.port}`;
    const socket = new AbortController();
    try {
      const connection = await abortable(this.#dial(address, socket.signal), signal);
      await this.#hold(connection, broker, signal);
    } catch (error) {
      this.problem = `RabbitMQ at ${broker}: ${messageOf(error)}`;
      if (!signal.aborted)
        this.logger?.warn({ problem: this.problem }, 'no connection to RabbitMQ; retrying');
    }
    const wasOpen = this.#connection !== undefined;
    this.#connection = undefined;
    socket.abort();
    return wasOpen;
  }

  /** Throws when the connection is lost; closes it when the signal aborts. */
  async #hold(connection: ChannelModel, broker: string, signal: AbortSignal): Promise<void> {
    // Every error is followed by a 'close' that carries it.
    connection.on('error', () => {});
    connection.on('blocked', (reason) => this.logger?.warn({ broker, reason }, 'RabbitMQ blocks publishers'));
    const closed = new Promise<Error | undefined>((resolve) => connection.on('close', resolve));
    this.#connection = connection;
    this.problem = undefined;
    this.logger?.info({ broker }, 'connected to RabbitMQ');
    this.#events.emit('connected');

    const cause = await abortable(closed, signal).catch(() => undefined);
    if (!signal.aborted) throw cause ?? new Error('the connection was closed');
    await abortable(connection.close(), AbortSignal.timeout(CLOSE_TIMEOUT_MS));
  }

  async #dial(
    { hostname, port, username, password }: BrokerAddress,
    signal: AbortSignal,
  ): Promise<ChannelModel> {
    const { connect, credentials } = await import('amqplib');
    const { ssl, rabbit_login_method, heartbeat_timeout_threshold } = this.options;
    const socketOptions = {
      ...(ssl && (await tlsOptions(this.options))),
      credentials:
        rabbit_login_method === 'EXTERNAL'
          ? credentials.external()
          : credentials[rabbit_login_method === 'PLAIN' ? 'plain' : 'amqplain'](username, password),
      noDelay: true,
      keepAlive: true,
      timeout: CONNECT_TIMEOUT_MS,
      signal,
    };
    return connect(
      {
        protocol: ssl ? 'amqps' : 'amqp',
        hostname,
        port,
        vhost: encodeURIComponent(this.#url.virtualHost),
        heartbeat: heartbeat_timeout_threshold,
      },
      socketOptions,
    );
  }
}

/**
 * As py-amqp's `_wrap_socket_sni`: without a CA file, the chain is checked against the system's store and the
 * name is not, and an `ssl_version` turns off both.
 */
function certificateChecks(options: RabbitOptions): { chain: boolean; name: boolean } {
  return options.ssl_ca_file
    ? { chain: true, name: options.ssl_enforce_hostname_verification }
    : { chain: !options.ssl_version, name: false };
}

/** The files are read for each connection, so renewed certificates are picked up. */
async function tlsOptions(options: RabbitOptions): Promise<ConnectionOptions> {
  const { ssl_ca_file, ssl_cert_file, ssl_key_file } = options;
  const { chain, name } = certificateChecks(options);
  return {
    rejectUnauthorized: chain,
    ...(chain && readTrustStore({ paths: [ssl_ca_file] })),
    ...(ssl_cert_file && {
      cert: await readFile(ssl_cert_file),
      key: await readFile(ssl_key_file || ssl_cert_file),
    }),
    ...(!name && { checkServerIdentity: () => undefined }),
  };
}
