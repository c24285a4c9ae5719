import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { freePort, MetadataNova, toIni, type Process } from '@ovnkeeper/testbed';
import { caller, placementOptions, registerPlacement, type Call } from '../openstack/services.js';
import { until, type Stack } from './stack.js';

export const COMPUTE_HOST = 'compute1';
const FLAVOR = 'tiny';

/** Real Nova and Placement. The hypervisor's driver is Nova's fake one, and there is no Glance. */
export class Nova {
  readonly placement: Call;
  readonly metadataPort: number;
  /** Its log is `process.stderr`. */
  readonly process: Process;
  readonly #call: Call;

  private constructor(call: Call, placement: Call, metadataPort: number, child: Process) {
    this.#call = call;
    this.placement = placement;
    this.metadataPort = metadataPort;
    this.process = child;
  }

  static async start(stack: Stack): Promise<Nova> {
    const { keystone } = stack;
    const placement = await startPlacement(stack);
    const [apiPort, metadataPort] = [await freePort(), await freePort()];
    await keystone.register('compute', { public: `http://127.0.0.1:${apiPort}/v2.1` });
    await stack.createDatabase('nova_cell0');
    const config = toIni({
      'DEFAULT.host': COMPUTE_HOST,
      'DEFAULT.my_ip': '127.0.0.1',
      'DEFAULT.use_stderr': true,
      'DEFAULT.state_path': '/tmp',
      'DEFAULT.instances_path': '/tmp',
      'DEFAULT.transport_url': 'fake://',
      'DEFAULT.compute_driver': 'fake.FakeDriverWithoutFakeNodes',
      'DEFAULT.vif_plugging_timeout': 3600,
      'DEFAULT.rpc_response_timeout': 600,
      'DEFAULT.service_down_time': 3600,
      'api_database.connection': await stack.createDatabase('nova_api'),
      'database.connection': await stack.createDatabase('nova'),
      'oslo_concurrency.lock_path': '/tmp',
      'oslo_messaging_notifications.driver': 'noop',
      'vnc.enabled': false,
      'neutron.service_metadata_proxy': true,
      'neutron.metadata_proxy_shared_secret': MetadataNova.secret,
      ...keystone.guard,
      ...keystone.login('neutron'),
      ...keystone.login('placement'),
    });
    const files = ['/usr/share/nova-common/api-paste.ini', await stack.writeInChroot('nova.conf', config)];
    const child = stack.spawnInChroot(
      'env',
      'OS_NOVA_DISABLE_EVENTLET_PATCHING=true',
      `OS_NOVA_CONFIG_FILES=${files.join(';')}`,
      ...(await stack.python('run-nova.py')),
      String(apiPort),
      String(metadataPort),
    );
    await until('Nova', () => !child.running || child.stdout.includes('ready to serve'));
    if (!child.running) throw new Error(`Nova has ended: ${child.stderr.slice(-5000)}`);

    const call = caller(keystone.client('compute'), { 'openstack-api-version': 'compute 2.90' });
    await call('POST', '/flavors', { flavor: { id: FLAVOR, name: FLAVOR, ram: 64, vcpus: 1, disk: 1 } });
    return new Nova(call, placement, metadataPort, child);
  }

  /** Resolves with the instance's id once its port is bound, and Nova waits to hear that it is plugged. */
  async create(name: string, portId: string): Promise<string> {
    const { server } = await this.#call<{ server: { id: string } }>('POST', '/servers', {
      server: {
        name,
        flavorRef: FLAVOR,
        imageRef: randomUUID(),
        networks: [{ port: portId }],
        user_data: Buffer.from(`for ${name}`).toString('base64'),
      },
    });
    await this.#reaches(server.id, () => this.process.stdout.includes(`ready to plug ${server.id}`));
    return server.id;
  }

  async status(id: string): Promise<string> {
    return (await this.#call<{ server: { status: string } }>('GET', `/servers/${id}`)).server.status;
  }

  /** The status in which the build ends. */
  async built(id: string): Promise<string> {
    const done = new RegExp(`${id}] Took .* to build instance`);
    await this.#reaches(id, () => done.test(this.process.stderr));
    return this.status(id);
  }

  /** Follows Nova's output, since each question to its API costs several calls to Neutron. */
  async #reaches(id: string, isThere: () => boolean): Promise<void> {
    const failure = new RegExp(` ERROR .*instance: ${id}|${id}] Setting instance to ERROR`);
    await until(`the build of ${id}`, () => isThere() || failure.test(this.process.stderr));
    if (!isThere()) throw new Error(`Nova could not build ${id}: ${this.process.stderr.slice(-5000)}`);
  }
}

/** It is of Nova's release, since an older one lacks traits that Nova reports. */
async function startPlacement(stack: Stack): Promise<Call> {
  const options = placementOptions(stack.keystone, await stack.createDatabase('placement'));
  const folder = dirname(await stack.writeInChroot('placement.conf', toIni(options)));
  const port = await freePort();
  stack.spawnInChroot(
    'uwsgi',
    '--plugin=python3',
    '--module=placement.wsgi.api:application',
    `--env=OS_PLACEMENT_CONFIG_DIR=${folder}`,
    `--http-socket=127.0.0.1:${port}`,
    '--add-header=Connection: close',
  );
  await until('Placement', async () => (await fetch(`http://127.0.0.1:${port}/`)).ok);
  return registerPlacement(stack.keystone, port);
}
