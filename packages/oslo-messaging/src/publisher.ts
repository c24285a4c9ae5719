import { backoffMs, pause } from '@ovnkeeper/work-queue';
import type { ChannelModel, ConfirmChannel } from 'amqplib';
import type { Broker } from './broker.js';
import { declareExchange, type Exchange } from './topology.js';

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 2000;

export interface Outgoing {
  /** Without one, `key` names a queue, and the message is retried until that exists. */
  exchange?: Exchange;
  key: string;
  body: Buffer;
  expiresInMs?: number;
}

/** Sends messages until the broker confirms them. A repeat has the same id, so receivers drop it. */
export class Publisher {
  readonly #broker: Broker;
  /** By exchange: a fanout exchange vanishes with its last queue, and using it then closes the channel. */
  readonly #channels = new WeakMap<ChannelModel, Map<string, Promise<ConfirmChannel>>>();
  readonly #returned = new Set<unknown>();
  #lastId = 0;

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  async publish(message: Outgoing, signal: AbortSignal): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        const channel = await this.#channel(await this.#broker.connection(signal), message.exchange);
        signal.throwIfAborted();
        if (await this.#send(channel, message)) return;
      } catch (err) {
        // A first failure is routine, and a lost connection has been logged already.
        const isNews = tries > 1 && !signal.aborted && !this.#broker.problem;
        if (isNews) this.#broker.logger?.warn({ err, key: message.key }, 'cannot publish; retrying');
      }
      await pause(backoffMs(tries, FIRST_RETRY_MS, LONGEST_RETRY_MS), signal);
      signal.throwIfAborted();
    }
  }

  /** False if the message came back for want of a queue. */
  #send(channel: ConfirmChannel, { exchange, key, body, expiresInMs }: Outgoing): Promise<boolean> {
    const messageId = String(++this.#lastId);
    const properties = {
      contentType: 'application/json',
      contentEncoding: 'utf-8',
      persistent: true,
      ...(!exchange && { mandatory: true, messageId }),
      ...(expiresInMs !== undefined && { expiration: Math.ceil(expiresInMs) }),
    };
    return new Promise((resolve, reject) => {
      channel.publish(exchange?.name ?? '', key, body, properties, (error: unknown) => {
        // The broker returns a message before it confirms it.
        const returned = this.#returned.delete(messageId);
        if (error) reject(error);
        else resolve(!returned);
      });
    });
  }

  #channel(connection: ChannelModel, exchange: Exchange | undefined): Promise<ConfirmChannel> {
    const channels = this.#channels.get(connection) ?? new Map<string, Promise<ConfirmChannel>>();
    this.#channels.set(connection, channels);
    const name = exchange?.name ?? '';
    let channel = channels.get(name);
    if (!channel) {
      const forget = (): unknown => channels.delete(name);
      channel = this.#open(connection, exchange, forget);
      channel.catch(forget);
      channels.set(name, channel);
    }
    return channel;
  }

  async #open(
    connection: ChannelModel,
    exchange: Exchange | undefined,
    onClose: () => void,
  ): Promise<ConfirmChannel> {
    if (exchange) await declareExchange(connection, exchange, this.#broker.logger);
    const channel = await connection.createConfirmChannel();
    // Each unconfirmed message fails too, and is retried.
    channel.on('error', () => {});
    channel.on('close', onClose);
    channel.on('return', ({ properties }) => this.#returned.add(properties.messageId));
    return channel;
  }
}
