import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Sandbox } from '@ovnkeeper/testbed';

interface Request {
  id: unknown;
  method?: string;
  params: unknown[];
}

/** Stands between one client and the server, so that every client can be sent the very same updates. */
export class Pipe {
  readonly remote: string;
  /** The id under which the client monitors the northbound database. */
  monitorId: unknown;
  /** If set, it writes the reply to the client's monitor request in the server's stead. */
  answer: ((requestId: unknown) => Iterable<string>) | undefined;
  /** Whether the client has answered the echo that `send` puts after its text. */
  caughtUp = false;
  /** Whether the client has hung up, as it does when it crashes or refuses an update. */
  dropped = false;
  #client: Socket | undefined;

  private constructor(path: string) {
    this.remote = `unix:${path}`;
  }

  static async start(sandbox: Sandbox, serverRemote: string): Promise<Pipe> {
    const path = sandbox.freshPath('pipe');
    const pipe = new Pipe(path);
    const listener = createServer((client) =>
      pipe.#join(client, connect(serverRemote.slice('unix:'.length))),
    );
    await once(listener.listen(path), 'listening');
    sandbox.defer(() => listener.close());
    return pipe;
  }

  get bytesSent(): number {
    return this.#client?.bytesWritten ?? 0;
  }

  send(text: string): void {
    this.caughtUp = false;
    this.#client?.write(text + JSON.stringify({ id: 'caught-up', method: 'echo', params: [] }));
  }

  #join(client: Socket, server: Socket): void {
    this.#client = client;
    server.on('error', () => {}).pipe(client);
    client.on('error', () => {});
    client.on('close', () => {
      this.dropped = true;
      server.destroy();
    });
    let pending = '';
    client.setEncoding('utf8').on('data', (text: string) => {
      pending += text;
      let requests: Request[];
      try {
        requests = JSON.parse(`[${pending.replaceAll('}{', '},{')}]`) as Request[];
      } catch {
        return; // The rest is still to come.
      }
      pending = '';
      for (const request of requests) this.#pass(request, client, server);
    });
  }

  #pass(request: Request, client: Socket, server: Socket): void {
    if (request.id === 'caught-up') {
      this.caughtUp = true;
      return;
    }
    if (request.method === 'monitor_cond_since' && request.params[0] === 'OVN_Northbound') {
      this.monitorId = request.params[1];
      if (this.answer) return void Readable.from(this.answer(request.id)).pipe(client, { end: false });
    }
    server.write(JSON.stringify(request));
  }
}
