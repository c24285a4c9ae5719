import { bin } from '@ovnkeeper/checkout';
import { freePort, waitFor, type Process, type Sandbox } from '@ovnkeeper/testing';

/** An `ovnkeeper-server` process with a listener on loopback. Its log is `process.stderr`. */
export class TestServer {
  readonly process: Process;
  readonly url: string;

  private constructor(child: Process, port: number) {
    this.process = child;
    this.url = `http://127.0.0.1:${port}`;
  }

  /** Does not wait for anything. */
  static async spawn(
    sandbox: Sandbox,
    args: readonly string[],
    env: Record<string, string> = {},
  ): Promise<TestServer> {
    const port = await freePort();
    const command = [bin('ovnkeeper-server'), ...args, '--listen', String(port)];
    return new TestServer(sandbox.spawn(process.execPath, command, { env }), port);
  }

  async readiness(): Promise<{ ready: boolean; checks: Record<string, string> }> {
    return (await fetch(`${this.url}/readyz`)).json() as ReturnType<TestServer['readiness']>;
  }

  async ready(): Promise<void> {
    await waitFor(
      'the server to be ready',
      async () => !this.process.running || (await this.readiness()).ready,
      300_000,
    );
    if (!this.process.running) throw new Error(`the server has ended: ${this.process.stderr}`);
  }

  /** Every sample, by its name with its labels, as in `ovnkeeper_queue_depth{controller="port-status"}`. */
  async metrics(): Promise<Map<string, number>> {
    const text = await (await fetch(`${this.url}/metrics`)).text();
    return new Map(
      [...text.matchAll(/^([^#\n].*) (\S+)$/gm)].map(([, name = '', value]) => [name, Number(value)]),
    );
  }
}

/** Starts a server on a cloud and waits until it is ready. */
export async function startServer(
  sandbox: Sandbox,
  cloud: { configArgs: readonly string[] },
  args: readonly string[] = [],
): Promise<TestServer> {
  const server = await TestServer.spawn(sandbox, [...cloud.configArgs, ...args]);
  await server.ready();
  return server;
}
