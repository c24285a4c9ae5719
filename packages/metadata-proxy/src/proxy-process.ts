import type { ChildProcess, StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { backoffMs, endsWithin, pause } from '@ovnkeeper/work-queue';
import type { AnswerCounts } from './answer-counts.js';
import { encode, onLines, parseFromProxy, type FromProxy, type ToProxy } from './channel.js';
import type { InstancePort } from './instances.js';
import { pemReader, type Pems } from './nova-tls.js';
import type { NovaOptions } from './nova.js';
import type { Logger } from './proxy.js';
import { lendSockets, type SocketFile } from './unix-socket.js';

/** @internal */
export interface ProxyProcessOptions {
  nova: NovaOptions;
  counts: AnswerCounts;
  logger: Logger & { error(fields: object, message: string): void };
  debug: boolean;
}

/** @internal */
export interface ProxyLaunch {
  /** Starts a program that calls `serveForAgent`. */
  spawn: (stdio: StdioOptions) => ChildProcess;
  sockets: readonly SocketFile[];
  backlog: number;
}

interface Child {
  process: ChildProcess;
  input: Writable;
  isReady: boolean;
  /** Says why. */
  ended: Promise<string>;
  lastPems?: Pems;
}

const MAX_LINE_LENGTH = 1 << 17;
const START_MS = 60_000;
/** A little more than the proxy gives its requests in flight. */
const STOP_MS = 6000;
const COUNT_MS = 1000;
/** A proxy that has run for this long is replaced without a pause. */
const STEADY_MS = 10_000;

/**
 * A proxy in a process of its own, which is given its sockets, ports and certificates, and is obeyed in nothing.
 * @internal
 */
export class ProxyProcess {
  readonly #options: ProxyProcessOptions;
  readonly #readPems: (() => Pems) | undefined;
  readonly #stopped = new AbortController();
  readonly #awaitingCounts: (() => void)[] = [];
  #ports = encode({ kind: 'ports', ports: [] });
  #arePortsOwed = false;
  #child: Child | undefined;
  #supervision: Promise<void> | undefined;
  #sockets: readonly SocketFile[] = [];

  /** Throws if the TLS files are unusable. */
  constructor(options: ProxyProcessOptions) {
    this.#options = options;
    this.#readPems = options.nova.tls && pemReader(options.nova.tls);
  }

  get isServing(): boolean {
    return this.#child?.isReady === true && !this.#stopped.signal.aborted;
  }

  setPorts(ports: readonly InstancePort[]): void {
    const line = encode({ kind: 'ports', ports });
    if (line === this.#ports) return;
    this.#ports = line;
    this.#sendPorts();
  }

  /** Throws if the first proxy does not come up. Later ones are started for as long as it takes. */
  async start(launch: ProxyLaunch): Promise<void> {
    this.#sockets = launch.sockets;
    await this.#launch(launch);
    this.#supervision = this.#supervise(launch);
  }

  /** Brings the counts up to date, unless the proxy hangs. */
  async collectCounts(): Promise<void> {
    if (!this.isServing) return;
    const counted = new Promise<void>((resolve) => {
      if (this.#awaitingCounts.push(resolve) === 1) this.#send({ kind: 'count' });
    });
    if (!(await endsWithin(COUNT_MS, counted))) this.#onCounted();
  }

  async close(): Promise<void> {
    this.#stopped.abort();
    const child = this.#child;
    if (child) {
      // While the proxy still listens, they cannot be another agent's.
      for (const { path } of this.#sockets) rmSync(path, { force: true });
      this.#send({ kind: 'stop' });
      if (!(await endsWithin(child.isReady ? STOP_MS : 0, child.ended))) child.process.kill('SIGKILL');
      await child.ended;
    }
    await this.#supervision;
  }

  async #supervise(launch: ProxyLaunch): Promise<void> {
    const { logger } = this.#options;
    const { signal } = this.#stopped;
    for (let failures = 0; !signal.aborted; failures++) {
      const started = performance.now();
      const reason = await this.#child?.ended;
      if (signal.aborted) return;
      if (reason) logger.error({ reason }, 'the proxy has ended; starting another');
      if (performance.now() - started > STEADY_MS) failures = 0;
      try {
        if (failures > 0) await pause(backoffMs(failures, 100, STEADY_MS), signal);
        if (!signal.aborted) await this.#launch(launch);
      } catch (error) {
        if (!signal.aborted) logger.error({ reason: (error as Error).message }, 'cannot start the proxy');
      }
    }
  }

  async #launch({ spawn, sockets, backlog }: ProxyLaunch): Promise<void> {
    const { nova, debug } = this.#options;
    const process = await lendSockets(sockets, backlog, (descriptors) => {
      this.#stopped.signal.throwIfAborted();
      return spawn(['pipe', 'pipe', 'pipe', ...descriptors]);
    });
    // A program that could not be started has no pipes, and says why in an event.
    if (process.pid === undefined) await once(process, 'spawn');
    const [input, output, errors] = process.stdio as unknown as [Writable, Readable, Readable];

    let lastWords = '';
    errors.setEncoding('utf8').on('data', (text: string) => (lastWords = (lastWords + text).slice(-2000)));
    const ended = new Promise<string>((resolve) => {
      process.on('error', () => {});
      process.once('exit', () => {
        this.#child = undefined;
        // Whatever the proxy may have started could hold the pipes open.
        setTimeout(() => [output, errors].forEach((pipe) => pipe.destroy()), COUNT_MS).unref();
      });
      process.once('close', (status, signal) =>
        resolve([signal ?? `status ${status}`, lastWords.trim()].filter(Boolean).join(': ')),
      );
    });
    const child: Child = (this.#child = { process, input, isReady: false, ended });
    // Its end says more than a broken pipe does.
    input.on('error', () => {}).on('drain', () => this.#arePortsOwed && this.#sendPorts());
    this.#sendPorts();
    this.#send({ kind: 'start', nova, sockets: sockets.length, backlog, debug });

    const deadline = setTimeout(() => process.kill('SIGKILL'), START_MS);
    const failure = await new Promise<string | undefined>((resolve) => {
      void ended.then(resolve);
      onLines(output, MAX_LINE_LENGTH, (line) => {
        const message = parseFromProxy(line);
        if (message) this.#receive(child, message);
        else if (process.kill('SIGKILL')) lastWords = 'it sent a malformed message';
        if (child.isReady) resolve(undefined);
      });
    });
    clearTimeout(deadline);
    if (failure !== undefined) throw new Error(`the proxy ended as soon as it started (${failure})`);
  }

  #receive(child: Child, message: FromProxy): void {
    const { logger, counts } = this.#options;
    if (message.kind === 'ready') child.isReady = true;
    else if (message.kind === 'log') logger[message.level](message.fields, message.message);
    else if (message.kind === 'read-pems') this.#sendPems(child);
    else {
      for (const [status, count] of message.byStatus) counts.add({ status, seconds: 0 }, count);
      counts.seconds += message.seconds;
      if (message.asked) this.#onCounted();
    }
  }

  #onCounted(): void {
    for (const resolve of this.#awaitingCounts.splice(0)) resolve();
  }

  #sendPems(child: Child): void {
    // A proxy asks once and then waits, so this one is asking without reading.
    if (child.input.writableLength > this.#ports.length + MAX_LINE_LENGTH * 64) {
      return void child.process.kill('SIGKILL');
    }
    try {
      const pems = this.#readPems?.();
      this.#send({ kind: 'pems', ...(pems && pems !== child.lastPems && { pems }) });
      if (pems) child.lastPems = pems;
    } catch (error) {
      this.#send({ kind: 'pems', error: (error as Error).message });
    }
  }

  /** A proxy that lags is sent only the latest list. */
  #sendPorts(): void {
    const input = this.#child?.input;
    this.#arePortsOwed = input?.writableNeedDrain === true;
    if (!this.#arePortsOwed) input?.write(this.#ports);
  }

  #send(message: ToProxy): void {
    this.#child?.input.write(encode(message));
  }
}
