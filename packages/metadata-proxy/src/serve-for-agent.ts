import type { Readable, Writable } from 'node:stream';
import { AnswerCounts } from './answer-counts.js';
import { encode, FIRST_SOCKET_FD, onLines, type FromProxy, type ToProxy } from './channel.js';
import { indexInstances } from './instances.js';
import { loadHttpParser } from './nova-connector.js';
import type { Pems } from './nova-tls.js';
import { ProxyServer, type Logger } from './proxy.js';

/** What a proxy that is killed can lose of the counts. */
const REPORT_INTERVAL_MS = 1000;
/** Log lines are dropped while the agent is this far behind. */
const MAX_UNREAD_BYTES = 1 << 20;

/**
 * The other end of `ProxyProcess`. `confine` is called once all code is loaded, and before anything is read.
 * It settles when the agent has said to stop, or has gone; the caller then ends the process.
 * @internal
 */
export async function serveForAgent(input: Readable, output: Writable, confine: () => void): Promise<void> {
  await loadHttpParser();
  confine();

  const send = (message: FromProxy): void => void output.write(encode(message));
  const log =
    (level: keyof Logger) =>
    (fields: object, message: string): void => {
      if (output.writableLength > MAX_UNREAD_BYTES) return;
      send({ kind: 'log', level, fields: fields as Record<string, string | number>, message });
    };

  let counts = new AnswerCounts();
  const report = (asked: boolean): void => {
    if (!asked && counts.byStatus.size === 0) return;
    send({ kind: 'answers', byStatus: [...counts.byStatus], seconds: counts.seconds, asked });
    counts = new AnswerCounts();
  };
  setInterval(() => report(false), REPORT_INTERVAL_MS).unref();

  const pems = new AgentsPems(() => send({ kind: 'read-pems' }));
  let find = indexInstances([]);
  let servers: ProxyServer[] = [];
  const start = async ({ nova, sockets, backlog, debug }: ToProxy & { kind: 'start' }): Promise<void> => {
    const newServer = (): ProxyServer =>
      new ProxyServer(
        {
          nova,
          findInstances: (caller) => find(caller),
          onAnswer: (answer) => counts.add(answer),
          logger: { debug: debug ? log('debug') : () => {}, warn: log('warn') },
        },
        () => pems.read(),
      );
    servers = Array.from({ length: sockets }, newServer);
    await Promise.all(servers.map((server, index) => server.listenOn(FIRST_SOCKET_FD + index, backlog)));
    send({ kind: 'ready' });
  };

  await new Promise<void>((resolve, reject) => {
    const stop = async (): Promise<void> => {
      await Promise.all(servers.map((server) => server.close()));
      report(false);
      output.end(resolve);
    };
    // With the agent gone, what is known of the ports may be wrong by now, and its successor needs the socket.
    input.once('close', resolve);
    output.once('error', () => resolve());
    onLines(input, Infinity, (line) => {
      const message = JSON.parse(line) as ToProxy;
      if (message.kind === 'ports') find = indexInstances(message.ports);
      else if (message.kind === 'pems') pems.receive(message);
      else if (message.kind === 'count') report(true);
      else (message.kind === 'start' ? start(message) : stop()).catch(reject);
    });
  });
}

/** The TLS files, which only the agent may be able to read. Connections that open together share a reading. */
class AgentsPems {
  readonly #ask: () => void;
  readonly #waiting: { resolve: (pems: Pems) => void; reject: (error: Error) => void }[] = [];
  #last: Pems | undefined;

  constructor(ask: () => void) {
    this.#ask = ask;
  }

  read(): Promise<Pems> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ resolve, reject }) === 1) this.#ask();
    });
  }

  receive({ pems = this.#last, error }: ToProxy & { kind: 'pems' }): void {
    this.#last = pems;
    for (const { resolve, reject } of this.#waiting.splice(0)) {
      if (pems && error === undefined) resolve(pems);
      else reject(new Error(error));
    }
  }
}
