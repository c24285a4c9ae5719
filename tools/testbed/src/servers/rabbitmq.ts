import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, waitFor, type Process, type Sandbox } from '@ovnkeeper/testing';

// Debian's command on the PATH is a wrapper that switches to the system's user and folders.
const DEBIAN_SERVER = '/usr/lib/rabbitmq/bin/rabbitmq-server';
// One scheduler that never spins, and no listener beyond loopback.
const ERLANG_ARGS =
  '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}';
const START_TIMEOUT_MS = 300_000;

/** A private RabbitMQ on loopback. Starting one costs seconds of CPU, so share it within a file. */
export class RabbitMq {
  readonly port: number;
  /** A `transport_url` for it. */
  readonly url: string;
  process: Process | undefined;
  readonly #sandbox: Sandbox;
  readonly #env: Record<string, string>;

  private constructor(sandbox: Sandbox, port: number, env: Record<string, string>) {
    this.#sandbox = sandbox;
    this.#env = env;
    this.port = port;
    this.url = `rabbit://neutron:broker-secret@127.0.0.1:${port}/`;
  }

  /** `config` has further lines for rabbitmq.conf. */
  static async start(sandbox: Sandbox, config: readonly string[] = []): Promise<RabbitMq> {
    const home = sandbox.freshPath('rabbit');
    const [port, epmdPort, distributionPort] = await Promise.all([freePort(), freePort(), freePort()]);
    const lines = [
      `listeners.tcp.1 = 127.0.0.1:${port}`,
      'default_user = neutron',
      'default_pass = broker-secret',
      'log.console = true',
      'log.file = false',
      ...config,
    ];
    await mkdir(home);
    await writeFile(join(home, 'rabbitmq.conf'), `${lines.join('\n')}\n`);
    await writeFile(join(home, 'enabled_plugins'), '[].\n');

    sandbox.spawn('epmd', ['-address', '127.0.0.1', '-port', String(epmdPort)]);
    const broker = new RabbitMq(sandbox, port, {
      HOME: home,
      ERL_EPMD_ADDRESS: '127.0.0.1',
      ERL_EPMD_PORT: String(epmdPort),
      RABBITMQ_NODENAME: 'rabbit@localhost',
      RABBITMQ_DIST_PORT: String(distributionPort),
      RABBITMQ_CONF_ENV_FILE: join(home, 'rabbitmq-env.conf'),
      RABBITMQ_CONFIG_FILE: join(home, 'rabbitmq.conf'),
      RABBITMQ_ADVANCED_CONFIG_FILE: join(home, 'advanced.config'),
      RABBITMQ_ENABLED_PLUGINS_FILE: join(home, 'enabled_plugins'),
      RABBITMQ_MNESIA_BASE: join(home, 'data'),
      RABBITMQ_LOG_BASE: join(home, 'log'),
      RABBITMQ_PID_FILE: join(home, 'pid'),
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: ERLANG_ARGS,
      // With this the script becomes the broker, so that a signal to the process reaches it.
      RABBITMQ_ALLOW_INPUT: 'true',
      RABBITMQ_SERVER_START_ARGS: '-noinput',
    });
    await broker.resume();
    return broker;
  }

  /** Starts the broker again, on the same port and data, after `process.stop()`. */
  async resume(): Promise<void> {
    const command = existsSync(DEBIAN_SERVER) ? DEBIAN_SERVER : 'rabbitmq-server';
    const broker = this.#sandbox.spawn(command, [], { env: this.#env, cwd: this.#sandbox.directory });
    this.process = broker;
    const started = (): boolean => broker.stdout.includes(`started TCP listener on 127.0.0.1:${this.port}`);
    await waitFor('RabbitMQ to start', () => started() || !broker.running, START_TIMEOUT_MS);
    if (!started()) throw new Error(`RabbitMQ did not start: ${broker.stdout}${broker.stderr}`);
  }
}
