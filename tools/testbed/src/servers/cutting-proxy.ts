import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Sandbox } from '@ovnkeeper/testing';

export type Direction = 'toServer' | 'toClient';

/** A loopback TCP proxy that breaks connections on demand. It knows nothing of the protocol. */
export class CuttingProxy {
  /** Where new connections go: `unix:PATH` or `tcp:127.0.0.1:PORT`. */
  target: string;
  /** While true, new connections are closed at once. */
  refusing = false;
  /** How many bytes to pass on in the next write. By default, all that there are. */
  pieceSize: (() => number) | undefined;
  /** Sees each chunk before it is passed on, and returns what to pass on instead, if anything else. */
  tap: ((direction: Direction, chunk: Buffer) => Buffer | undefined | void) | undefined;
  /** Totals since the start. */
  connections = 0;
  readonly bytes = { toServer: 0, toClient: 0 };

  readonly #server = createServer((client) => this.#accept(client));
  readonly #sockets = new Set<Socket>();
  readonly #cutAt = { toServer: Infinity, toClient: Infinity };
  #frozen: { thawed: Promise<void>; thaw: () => void } | undefined;

  private constructor(target: string) {
    this.target = target;
  }

  static async start(sandbox: Sandbox, target: string): Promise<CuttingProxy> {
    const proxy = new CuttingProxy(target);
    await once(proxy.#server.listen(0, '127.0.0.1'), 'listening');
    sandbox.defer(() => {
      proxy.#server.close();
      proxy.cut();
    });
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get remote(): string {
    return `tcp:127.0.0.1:${this.port}`;
  }

  /** Closes every open connection. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Passes on exactly this many more bytes, then closes that connection, once. 0 loses the next message. */
  cutAfter(bytes: number, direction: Direction = 'toClient'): void {
    this.#cutAt[direction] = this.bytes[direction] + bytes;
  }

  /** Holds all data back and closes nothing, like a network that drops packets. */
  freeze(): void {
    if (this.#frozen) return;
    let thaw = (): void => {};
    const thawed = new Promise<void>((resolve) => (thaw = resolve));
    this.#frozen = { thawed, thaw };
  }

  thaw(): void {
    this.#frozen?.thaw();
    this.#frozen = undefined;
  }

  #accept(client: Socket): void {
    if (this.refusing) return void client.destroy();
    this.connections++;
    const [scheme, place = '', port] = this.target.split(':');
    const server = scheme === 'unix' ? connect(place) : connect(Number(port), place);
    for (const socket of [client, server]) {
      this.#sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
    }
    const hangUp = (): void => {
      client.destroy();
      server.destroy();
    };
    this.#pump(client, server, 'toServer').then(hangUp, hangUp);
    this.#pump(server, client, 'toClient').then(hangUp, hangUp);
  }

  async #pump(from: Socket, to: Socket, direction: Direction): Promise<void> {
    for await (const chunk of from as AsyncIterable<Buffer>) {
      let rest = this.tap?.(direction, chunk) ?? chunk;
      while (rest.length > 0) {
        await this.#frozen?.thawed;
        const allowed = this.#cutAt[direction] - this.bytes[direction];
        if (allowed <= 0) {
          this.#cutAt[direction] = Infinity;
          return;
        }
        const piece = rest.subarray(0, Math.min(allowed, this.pieceSize?.() ?? rest.length));
        rest = rest.subarray(piece.length);
        this.bytes[direction] += piece.length;
        await new Promise((resolve) => to.write(piece, resolve));
        // Lets a reader in this process see the piece on its own.
        if (rest.length > 0) await nextTurn();
      }
    }
  }
}
