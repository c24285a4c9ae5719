import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Sandbox } from '@ovnkeeper/testing';

/** Stands in for Nova's metadata API: it checks the signature as Nova does, and says who is asking. */
export class MetadataNova {
  static readonly secret = 'sandbox-metadata-secret';
  /** Answers instead, while it is set. */
  intercept: RequestListener | undefined;
  connections = 0;
  readonly server: Server;

  private constructor(server: Server) {
    this.server = server;
    server.on('connection', () => this.connections++);
    server.on('request', (request, response) => {
      if (this.intercept) return this.intercept(request, response);
      const instance = MetadataNova.instanceOf(request);
      response.statusCode = instance === undefined ? 403 : 200;
      response.setHeader('content-type', 'text/plain; charset=UTF-8').end(instance);
    });
  }

  /** Pass an HTTPS server for TLS. */
  static async start(sandbox: Sandbox, server: Server = createServer()): Promise<MetadataNova> {
    const nova = new MetadataNova(server);
    await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening');
    sandbox.defer(() => nova.stop());
    return nova;
  }

  /** The instance that a request is signed for. */
  static instanceOf({ headers }: IncomingMessage): string | undefined {
    const instance = String(headers['x-instance-id']);
    const signature = createHmac('sha256', MetadataNova.secret).update(instance).digest('hex');
    return headers['x-instance-id-signature'] === signature ? instance : undefined;
  }

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
