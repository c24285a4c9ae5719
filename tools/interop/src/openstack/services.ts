import { createClient, type ServiceClient, type ServiceRequest } from '@ovnkeeper/keystone';
import { freePort, MariaDb, output, toIni, waitFor, type Overrides, type Sandbox } from '@ovnkeeper/testbed';
import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';

/** Signs that a config file or a URL would treat specially. */
export const adminPassword = 'sécret #;=@/ 1';

const ADMIN = { name: 'admin', domain: { id: 'default' } };
const PATIENCE_MS = 300_000;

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

  static async start(sandbox: Sandbox, overrides: Overrides = {}): Promise<Keystone> {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const sql = await MariaDb.start(sandbox);
    const { folder, args } = configure(sandbox, 'keystone', (folder) => ({
      'database.connection': sql.url,
      'fernet_tokens.key_repository': `${folder}/keys`,
      'fernet_receipts.key_repository': `${folder}/keys`,
      'identity.password_hash_rounds': 4,
      'cache.enabled': false,
      ...overrides,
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
    const client = createClient({
      service,
      timeoutMs: PATIENCE_MS,
      auth: {
        type: 'password',
        authUrl: this.url,
        user: ADMIN,
        password: adminPassword,
        scope: { project: ADMIN },
      },
    });
    this.#sandbox.defer(() => client.close());
    return client;
  }

  async token(): Promise<string> {
    const identity = { methods: ['password'], password: { user: { ...ADMIN, password: adminPassword } } };
    const response = await fetch(`${this.url}/v3/auth/tokens`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ auth: { identity, scope: { project: ADMIN } } }),
    });
    if (!response.ok) throw new Error(`Keystone gave no token: ${await response.text()}`);
    return response.headers.get('x-subject-token') ?? '';
  }

  /** Options that put a service behind this Keystone. */
  get guard(): Overrides {
    return {
      'keystone_authtoken.www_authenticate_uri': this.url,
      'keystone_authtoken.interface': 'public',
      ...this.login('keystone_authtoken'),
    };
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
  const { folder } = configure(sandbox, 'placement', () => placementOptions(keystone, sql.url));
  const port = await freePort();
  await serve(sandbox, 'placement-api', port, { OS_PLACEMENT_CONFIG_DIR: folder });
  return registerPlacement(keystone, port);
}

export function placementOptions(keystone: Keystone, sqlUrl: string): Overrides {
  return {
    'placement_database.connection': sqlUrl,
    'placement_database.sync_on_startup': true,
    ...keystone.guard,
  };
}

export async function registerPlacement(keystone: Keystone, port: number): Promise<Call> {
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
  await waitFor(
    command,
    async () => !server.running || (await fetch(`http://127.0.0.1:${port}/`)),
    PATIENCE_MS,
  );
  if (!server.running) throw new Error(`${command} has ended: ${server.stderr}`);
}
