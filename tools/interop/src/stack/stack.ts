import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  asCloud,
  bin,
  repositoryRoot,
  run,
  STACK_SUITE,
  startReference,
  startServer,
  toIni,
  waitFor,
  type Finished,
  type Overrides,
  type Process,
  type ReferenceCloud,
  type Sandbox,
  type TestServer,
} from '@ovnkeeper/testbed';
import { Hosts } from '../api/hosts.js';
import { NeutronApi, type Resource } from '../api/neutron-api.js';
import { Keystone } from '../openstack/services.js';

export const PATIENCE_MS = 600_000;
const HEARTBEAT_MS = 5000;

/** Keystone is one process, so it can cache in memory. */
const KEYSTONE: Overrides = {
  'cache.enabled': true,
  'cache.backend': 'oslo_cache.dict',
  'token.expiration': 86_400,
};

/** With the stock rules, a member's request for a port forwarding ends in status 500. */
const POLICY = ['create', 'get', 'update', 'delete'].map(
  (verb) => `${verb}_floatingip_port_forwarding: '@'\n`,
);

/** Upstream's Neutron behind a real Keystone, from the chroot that also has Nova and Tempest. */
export class Stack {
  readonly sandbox: Sandbox;
  readonly keystone: Keystone;
  readonly neutron: ReferenceCloud;
  /** Logged in as the administrator. */
  readonly api: NeutronApi;

  private constructor(sandbox: Sandbox, keystone: Keystone, neutron: ReferenceCloud, api: NeutronApi) {
    this.sandbox = sandbox;
    this.keystone = keystone;
    this.neutron = neutron;
    this.api = api;
  }

  /** Only the databases run at first. Python's `[nova]` and `[placement]` name the reference's stub. */
  static async start(sandbox: Sandbox, overrides: Overrides = {}): Promise<Stack> {
    const [keystone, reference] = await Promise.all([
      Keystone.start(sandbox, KEYSTONE),
      startReference(sandbox, { suite: STACK_SUITE, switches: ['--no-api'], overrides }),
    ]);
    await addNewerRoles(keystone);
    await keystone.register('network', { public: reference.apiUrl });
    const api = new NeutronApi(reference.apiUrl, await keystone.token());
    const stack = new Stack(sandbox, keystone, asCloud(sandbox, reference), api);
    await reference.configure({
      ...keystone.guard,
      'DEFAULT.auth_strategy': 'keystone',
      'oslo_policy.policy_file': await stack.writeInChroot('policy.yaml', POLICY.join('')),
    });
    return stack;
  }

  /** Returns the file's path as the chroot sees it. */
  async writeInChroot(name: string, text: string | Buffer): Promise<string> {
    const folder = join(this.neutron.logDirectory, '../stack');
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, name), text);
    return `/ref/stack/${name}`;
  }

  /** The command that runs one of the Python scripts that lie beside this file's source. */
  async python(script: string): Promise<string[]> {
    const source = await readFile(join(repositoryRoot, 'tools/interop/src/stack', script));
    return ['python3', await this.writeInChroot(script, source)];
  }

  /** Chassis that are only rows in SB, and keep answering. */
  fakeHosts(): Hosts {
    const hosts = new Hosts(this.neutron.nb, this.neutron.sb);
    const heartbeat = setInterval(() => void hosts.heartbeat().catch(() => {}), HEARTBEAT_MS);
    this.sandbox.defer(() => clearInterval(heartbeat));
    return hosts;
  }

  /** Makes a database beside Neutron's, and returns its URL. */
  async createDatabase(name: string): Promise<string> {
    const grant = `GRANT ALL ON ${name}.* TO neutron@'127.0.0.1'`;
    await this.neutron.run('sql', '-e', `CREATE DATABASE ${name} CHARACTER SET utf8mb3; ${grant}`);
    return this.neutron.sqlUrl.replace(/neutron$/, name);
  }

  spawnInChroot(...command: string[]): Process {
    return this.sandbox.spawn(this.neutron.command, ['exec', ...command], { env: this.neutron.env });
  }

  /** Neutron's own config files, and one more. */
  async configArgs(overrides: Overrides): Promise<string[]> {
    const file = `${this.sandbox.freshPath('ovnkeeper')}.conf`;
    await writeFile(file, toIni(overrides));
    return [...this.neutron.configArgs, '--config-file', file];
  }

  async startServer(overrides: Overrides, ...flags: string[]): Promise<TestServer> {
    return startServer(this.sandbox, { configArgs: await this.configArgs(overrides) }, flags);
  }

  sync(...args: string[]): Promise<Finished> {
    return run(bin('ovnkeeper-sync'), [...args, ...this.neutron.configArgs]);
  }

  /** Its status is 0 only if it finds nothing. */
  audit(): Promise<Finished> {
    return this.sync('--ovn-neutron_sync_mode', 'log', '--detailed-exitcode');
  }

  async createNetwork(cidr: string, fields: object = {}): Promise<Resource & { subnet: Resource }> {
    const network = await this.api.create('networks', fields);
    const subnet = await this.api.create('subnets', { network_id: network.id, ip_version: 4, cidr });
    return { ...network, subnet };
  }

  async createPublicNetwork(): Promise<Resource> {
    const network = await this.api.create('networks', {
      name: 'public',
      'router:external': true,
      is_default: true,
      'provider:network_type': 'flat',
      'provider:physical_network': 'physnet1',
    });
    for (const [ip_version, cidr] of [
      [4, '198.18.0.0/22'],
      [6, '2001:db8:ffff::/64'],
    ])
      await this.api.create('subnets', { network_id: network.id, ip_version, cidr, enable_dhcp: false });
    return network;
  }
}

export function until<T>(what: string, probe: () => T | Promise<T>): ReturnType<typeof waitFor<T>> {
  return waitFor(what, probe, PATIENCE_MS);
}

export async function holdsLock(server: TestServer): Promise<boolean> {
  return (await server.metrics()).get('ovnkeeper_lock_held{lock="ovn_db_inconsistencies_periodics"}') === 1;
}

/** Neutron's policies name two roles that an older Keystone does not make. Nova binds ports as `service`. */
async function addNewerRoles({ admin }: Keystone): Promise<void> {
  const idOf = async (collection: string, name: string): Promise<string | undefined> =>
    (await admin<Record<string, Resource[]>>('GET', `/${collection}?name=${name}`))[collection]?.[0]?.id;
  for (const name of ['manager', 'service'])
    if (!(await idOf('roles', name))) await admin('POST', '/roles', { role: { name } });
  await admin('PUT', `/roles/${await idOf('roles', 'manager')}/implies/${await idOf('roles', 'member')}`);
  const [project, user] = [await idOf('projects', 'admin'), await idOf('users', 'admin')];
  await admin('PUT', `/projects/${project}/users/${user}/roles/${await idOf('roles', 'service')}`);
}
