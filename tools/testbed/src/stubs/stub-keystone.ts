import { randomUUID } from 'node:crypto';
import type { Sandbox } from '@ovnkeeper/testing';
import type { Overrides } from '../cloud/cloud.js';
import { StubService, type StubOptions, type StubReply, type StubRequest } from './stub-service.js';

export interface StubEndpoint {
  service: string;
  url: string;
  interface?: string;
  region?: string;
}

interface Identity {
  password?: { user: { password: string } };
  application_credential?: { secret: string };
  token?: { id: string };
}

/** Gives a token to anyone who knows `secret`. */
export class StubKeystone extends StubService {
  secret = 'stub-Secret-1';
  endpoints: StubEndpoint[] = [];
  lifetimeMs = 3_600_000;
  /** The valid tokens. Clear it to revoke them. */
  readonly tokens = new Set<unknown>();

  static start(sandbox: Sandbox, options?: StubOptions): Promise<StubKeystone> {
    return new StubKeystone(sandbox, options).resume();
  }

  accepts(token: unknown): boolean {
    return this.tokens.has(token);
  }

  /** Options that make a section such as `nova` log in here. */
  overrides(group: string): Overrides {
    const options = {
      auth_type: 'password',
      auth_url: this.url,
      username: 'neutron',
      password: this.secret,
      project_name: 'service',
      default_domain_id: 'default',
    };
    return Object.fromEntries(Object.entries(options).map(([name, value]) => [`${group}.${name}`, value]));
  }

  protected answer({ method, path, body }: StubRequest): StubReply {
    if (method !== 'POST' || !path.endsWith('/v3/auth/tokens')) return { status: 404 };
    const { password, application_credential, token } = (body as { auth: { identity: Identity } }).auth
      .identity;
    if ((password?.user.password ?? application_credential?.secret ?? token?.id) !== this.secret) {
      return { status: 401 };
    }
    const id = randomUUID();
    this.tokens.add(id);
    const catalog = this.endpoints.map(
      ({ service, url, region = 'RegionOne', interface: kind = 'public' }) => ({
        type: service,
        endpoints: [{ url, interface: kind, region_id: region }],
      }),
    );
    const issued = new Date();
    const times = { issued_at: issued, expires_at: new Date(issued.getTime() + this.lifetimeMs) };
    return {
      status: 201,
      headers: { 'x-subject-token': id },
      body: { token: { ...times, project: { id: 'service-project' }, catalog } },
    };
  }
}
