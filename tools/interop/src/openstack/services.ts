import { createClient, type ServiceClient, type ServiceRequest } from '@ovnkeeper/keystone';
import { freePort, MariaDb, output, toIni, waitFor, type Overrides, type Sandbox } from '@ovnkeeper/testbed';
import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';

/** Signs that a config file or a URL would treat specially. */
export const adminPassword = 'sécret #;=@/ 1';

export type Call = <Body>(method: ServiceRequest['method'], path: string, body?: unknown) => Promise<Body>;

/** Throws unless the service says yes. */
export function caller(client: ServiceClient, headers: Record<string, string> = {}): Call {
  return async <Body>(method: ServiceRequest['method'], path: string, body?: unknown) => {
    const response = await client.request({ method, path, body, headers });
    if (response.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(response)}`);
    return response.body as Body;
  };
}

/** Debian's Keystone on loopback, with the user and project `admin`. */
export class Keystone {
  readonly url: string;
  readonly admin: Call;
  readonly #sandbox: Sandbox;

  private constructor(sandbox: Sandbox, url: string) {
    this.#sandbox = sandbox;
    this.url = url;
    this.admin = caller(this.client('identity'));
  }

  static async start(sandbox: Sandbox): Promise<Keystone> {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const sql = await MariaDb.start(sandbox);
    const { folder, args } = configure(sandbox, 'keystone', (folder) => ({
      'database.connection': sql.url,
      'fernet_tokens.key_repository': `${folder}/keys`,
      'fernet_receipts.key_repository': `${folder}/keys`,
      'identity.password_hash_rounds': 4,
      'cache.enabled': false,
    }));
    const manage = (...command: string[]): Promise<string> =>
      output('keystone-manage', [...args, ...command]);
    const { uid, gid } = userInfo();
    await Promise.all([
      manage('db_sync'),
      manage('fernet_setup', `--keystone-user=${uid}`, `--keystone-group=${gid}`),
    ]);
    await manage(
      'bootstrap',
      `--bootstrap-password=${adminPassword}`,
      `--bootstrap-public-url=${url}/v3`,
      '--bootstrap-region-id=RegionOne',
    );
    await serve(sandbox, 'keystone-wsgi-public', port, { OS_KEYSTONE_CONFIG_DIR: folder });
    return new Keystone(sandbox, url);
  }

  client(service: string): ServiceClient {
    const admin = { name: 'admin', domain: { id: 'default' } };
    const client = createClient({
      service,
      auth: {
        type: 'password',
        authUrl: this.url,
        user: admin,
        password: adminPassword,
        scope: { project: admin },
      },
    });
    this.#sandbox.defer(() => client.close());
    return client;
  }

  /** Options that make a section log in as admin. */
  login(group: string): Overrides {
    return {
      [`${group}.auth_type`]: 'password',
      [`${group}.auth_url`]: this.url,
      [`${group}.username`]: 'admin',
      [`${group}.password`]: adminPassword,
      [`${group}.user_domain_name`]: 'Default',
      [`${group}.project_name`]: 'admin',
      [`${group}.project_domain_id`]: 'default',
    };
  }

  async register(type: string, urlsByInterface: Record<string, string>): Promise<void> {
    const { service } = await this.admin<{ service: { id: string } }>('POST', '/services', {
      service: { type },
    });
    for (const [kind, url] of Object.entries(urlsByInterface)) {
      const endpoint = { service_id: service.id, interface: kind, url, region_id: 'RegionOne' };
      await this.admin('POST', '/endpoints', { endpoint });
    }
  }
}

/** Debian's placement-api, behind Keystone and in its catalog. */
export async function startPlacement(sandbox: Sandbox, keystone: Keystone): Promise<Call> {
  const sql = await MariaDb.start(sandbox);
  const { folder } = configure(sandbox, 'placement', () => ({
    'placement_database.connection': sql.url,
    'placement_database.sync_on_startup': true,
    'keystone_authtoken.www_authenticate_uri': keystone.url,
    'keystone_authtoken.interface': 'public',
    ...keystone.login('keystone_authtoken'),
  }));
  const port = await freePort();
  await serve(sandbox, 'placement-api', port, { OS_PLACEMENT_CONFIG_DIR: folder });
  await keystone.register('placement', { public: `http://127.0.0.1:${port}` });
  return caller(keystone.client('placement'), { 'openstack-api-version': 'placement 1.37' });
}

function configure(
  sandbox: Sandbox,
  name: string,
  options: (folder: string) => Overrides,
): { folder: string; args: string[] } {
  const folder = sandbox.freshPath(name);
  mkdirSync(folder);
  writeFileSync(`${folder}/${name}.conf`, toIni(options(folder)));
  return { folder, args: ['--config-file', `${folder}/${name}.conf`] };
}

async function serve(
  sandbox: Sandbox,
  command: string,
  port: number,
  env: Record<string, string>,
): Promise<void> {
  const server = sandbox.spawn(command, ['--host', '127.0.0.1', '--port', String(port)], { env });
  await waitFor(command, async () => !server.running || (await fetch(`http://127.0.0.1:${port}/`)), 300_000);
  if (!server.running) throw new Error(`${command} has ended: ${server.stderr}`);
}
