import type { Socket } from 'node:net';
import type { Counters } from '../api/client.js';
import { ConnectionError, messageOf, RefusedError, type ConnectionFailure } from '../errors.js';
import { Framer } from '../wire/framer.js';
import { excerpt, isObject, stringifyExactly, wrapIntegers, type JsonObject } from '../wire/json.js';
import { onAbort } from '../waiting.js';
import { describeSocketError } from './dial.js';
import type { Remote } from './remote.js';

/** Receives what one monitor is sent. Throwing closes the connection. */
export interface Subscriber {
  row(table: string, uuid: string, update: unknown): void;
  /** The rows since the last call make up one whole notification. */
  updated(params: unknown[]): void;
}

export type LiveCounters = { -readonly [Name in keyof Counters]: number };

export interface ConnectionLimits {
  probeIntervalMs: number;
  maxValueBytes: number;
}

export interface RequestOptions<T> {
  /** Runs before the next message is looked at, which code after an `await` does not. Throwing closes the connection. */
  onResult?: (result: unknown) => T;
  /** Asks the server to cancel the request. It is still answered. */
  cancel?: AbortSignal;
  onSent?: (() => void) | undefined;
}

interface Pending {
  /** What it adds to `#abandonedBytes`, once its caller has given up. */
  abandonedBytes: number;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** After a read this large more is probably waiting, and the event loop gets a turn first. */
const BULK_READ_BYTES = 16 * 1024;

/** A server asks only for a small echo now and then, so more than this means that it does not read. */
const MOST_UNREAD_ANSWER_BYTES = 1024 * 1024;
/** Requests that were given up stay in memory until they are answered, each with some overhead. */
const MOST_ABANDONED_BYTES = 64 * 1024 * 1024;
const REQUEST_OVERHEAD_BYTES = 4096;

/** JSON-RPC on one socket, with echo probes. Once closed it delivers nothing more. */
export class Connection {
  readonly remote: Remote;
  /** The client's, which outlive the connection. */
  readonly counters: LiveCounters;
  /** Called at the moment the connection ends, before any request is rejected. */
  onClose: ((error: ConnectionError) => void) | undefined;
  onLockNotice: ((name: unknown, granted: boolean) => void) | undefined;

  readonly #socket: Socket;
  readonly #framer: Framer;
  readonly #pending = new Map<unknown, Pending>();
  readonly #subscribers = new Map<unknown, Subscriber>();
  readonly #probeTimer: NodeJS.Timeout | undefined;
  #downloads: Promise<unknown> = Promise.resolve();
  #downloading: Subscriber | undefined;
  #lastId = 0;
  #unreadAnswerBytes = 0;
  #abandonedBytes = 0;
  #probing = false;
  #error: ConnectionError | undefined;

  constructor(
    socket: Socket,
    remote: Remote,
    { probeIntervalMs, maxValueBytes }: ConnectionLimits,
    counters: LiveCounters,
  ) {
    this.counters = counters;
    this.remote = remote;
    this.#socket = socket;
    this.#framer = new Framer(
      {
        row: (monitorId, table, uuid, update) => this.#handleRow(monitorId, table, uuid, update),
        message: (message) => this.#handleMessage(message),
      },
      maxValueBytes,
    );
    if (probeIntervalMs > 0)
      this.#probeTimer = setTimeout(() => this.#probe(probeIntervalMs), probeIntervalMs);
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
    socket.on('error', (error) => this.#ended(describeSocketError(error), error));
    socket.on('end', () => this.#ended('the server closed the connection'));
  }

  /** Why the connection ended, or undefined while it is open. */
  get error(): ConnectionError | undefined {
    return this.#error;
  }

  /** Rejects with `RefusedError` if the server says no, and with `ConnectionError` if it never answers. */
  request<T = unknown>(
    method: string,
    params: unknown[],
    { onResult, cancel, onSent }: RequestOptions<T> = {},
  ): Promise<T> {
    if (this.#error) return Promise.reject(this.#error);
    const id = ++this.#lastId;
    const bytes = this.#send({ id, method, params }, onSent);
    const answer = new Promise<T>((resolve, reject) => {
      this.#pending.set(id, {
        abandonedBytes: 0,
        resolve: (result) => resolve(onResult ? onResult(result) : (result as T)),
        reject,
      });
    });
    return answer.finally(onAbort(cancel, () => this.#abandon(id, bytes)));
  }

  /**
   * Starts a monitor and resolves with its id. A reply's rows may come before its id does, so only one
   * such request is in flight at a time; `params` is called when its turn comes.
   */
  subscribe(
    method: string,
    params: (monitorId: number) => unknown[],
    subscriber: Subscriber,
    onResult: (result: unknown, monitorId: number) => void,
  ): Promise<void> {
    const download = async (): Promise<void> => {
      const monitorId = ++this.#lastId;
      this.#downloading = subscriber;
      await this.request(method, params(monitorId), {
        onResult: (result) => {
          this.#subscribers.set(monitorId, subscriber);
          onResult(result, monitorId);
        },
      }).finally(() => (this.#downloading = undefined));
    };
    const finished = this.#downloads.then(download);
    this.#downloads = finished.catch(() => {});
    return finished;
  }

  unsubscribe(monitorId: number): void {
    this.#subscribers.delete(monitorId);
    this.tell('monitor_cancel', [monitorId]);
  }

  /** A request whose answer does not matter. */
  tell(method: string, params: unknown[]): void {
    this.request(method, params).catch(() => {});
  }

  close(reason: ConnectionFailure, why: string, cause?: unknown): void {
    if (this.#error) return;
    const error = new ConnectionError(
      reason,
      `${this.remote.text}: ${why}`,
      cause === undefined ? {} : { cause },
    );
    this.#error = error;
    clearTimeout(this.#probeTimer);
    this.#socket.destroy();
    this.#subscribers.clear();
    this.#downloading = undefined;
    this.onClose?.(error);
    for (const pending of this.#pending.values()) pending.reject(error);
    this.#pending.clear();
  }

  #ended(why: string, cause?: Error): void {
    if (this.#socket.bytesRead > 0 || this.remote.scheme === 'unix') return this.close('lost', why, cause);
    // Under TLS 1.3 a server refuses a client's certificate only after the handshake has seemed to succeed.
    if (this.remote.scheme === 'ssl')
      this.close('tls', `${why}; does the server trust our certificate?`, cause);
    else this.close('lost', `${why} before any answer; does the server expect ssl?`, cause);
  }

  /** Returns the message's length. */
  #send(message: JsonObject, written?: () => void): number {
    const text = stringifyExactly(message);
    if (!this.#error) this.#socket.write(text, written);
    return text.length;
  }

  /** Reading cannot simply pause instead: a server with a backlog does the same, and both would wait for ever. */
  #answer(message: JsonObject): void {
    if (this.#unreadAnswerBytes > MOST_UNREAD_ANSWER_BYTES)
      return this.close('protocol', 'the server sends requests and does not read the answers');
    const bytes: number = this.#send(wrapIntegers(message), () => (this.#unreadAnswerBytes -= bytes));
    this.#unreadAnswerBytes += bytes;
  }

  #abandon(id: number, bytes: number): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    if (this.#abandonedBytes > MOST_ABANDONED_BYTES)
      return this.close('lost', 'the server has left too many cancelled requests unanswered');
    pending.abandonedBytes = bytes + REQUEST_OVERHEAD_BYTES;
    this.#abandonedBytes += pending.abandonedBytes;
    this.#send({ id: null, method: 'cancel', params: [id] });
  }

  #receive(chunk: Buffer): void {
    if (this.#error) return;
    this.counters.bytesReceived += chunk.length;
    try {
      this.#framer.push(chunk);
    } catch (error) {
      this.close('protocol', `bad data from the server: ${messageOf(error)}`, error);
    }
    if (this.#error) return;
    this.#probing = false;
    this.#probeTimer?.refresh();
    if (chunk.length >= BULK_READ_BYTES) {
      this.#socket.pause();
      setImmediate(() => this.#socket.resume());
    }
  }

  #probe(intervalMs: number): void {
    if (this.#probing) {
      // Timers run before reads. If this process was busy, the answer may be waiting in the socket.
      setImmediate(() => this.#probing && this.close('lost', `no answer to an echo within ${intervalMs} ms`));
      return;
    }
    this.#probing = true;
    this.tell('echo', []);
    this.#probeTimer?.refresh();
  }

  #handleRow(monitorId: number | undefined, table: string, uuid: string, update: unknown): void {
    const subscriber = monitorId === undefined ? this.#downloading : this.#subscribers.get(monitorId);
    if (!subscriber && monitorId === undefined) throw new Error('rows came that were not asked for');
    subscriber?.row(table, uuid, update);
  }

  #handleMessage(message: JsonObject): void {
    if (this.#error) return;
    const { id, method, params } = message;
    if (method === undefined) return this.#handleReply(message);
    if (typeof method !== 'string' || !Array.isArray(params))
      throw new Error(`${excerpt(message)} is not a JSON-RPC message`);
    switch (method) {
      case 'update':
      case 'update2':
      case 'update3':
        return this.#subscribers.get(params[0])?.updated(params);
      case 'echo':
        return this.#answer({ id, result: params, error: null });
      case 'locked':
      case 'stolen':
        return this.onLockNotice?.(params[0], method === 'locked');
      case 'monitor_canceled':
        if (this.#subscribers.has(params[0])) this.close('lost', 'the database was converted or removed');
        return;
      default:
        if (id !== null && id !== undefined) this.#answer({ id, result: null, error: 'unknown method' });
    }
  }

  #handleReply(message: JsonObject): void {
    const pending = this.#pending.get(message.id);
    if (!pending) throw new Error(`${excerpt(message)} answers no request`);
    if (message.error === null || message.error === undefined) pending.resolve(message.result);
    else pending.reject(refusal(message.error));
    this.#pending.delete(message.id);
    this.#abandonedBytes -= pending.abandonedBytes;
  }
}

/** An error is either a bare name or an object with details. */
export function refusal(json: unknown): RefusedError {
  const { error, details } = isObject(json) ? json : { error: json, details: undefined };
  const code = typeof error === 'string' ? error : excerpt(error);
  return new RefusedError(code, typeof details === 'string' ? `${code}: ${details}` : code);
}
