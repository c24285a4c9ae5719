import { createClient, type ClientOptions, type ServiceClient } from './client.js';
import type { Auth, DomainRef, Ref, Scope } from './credentials.js';
import { KeystoneError } from './errors.js';

type TextOption =
  | `auth_${'type' | 'url'}`
  | `${'user_domain' | 'project_domain' | 'default_domain' | 'domain' | 'project'}_${'id' | 'name'}`
  | `application_credential_${'id' | 'name' | 'secret'}`
  | 'username'
  | 'user_id'
  | 'password'
  | 'token'
  | 'system_scope'
  | 'trust_id'
  | 'endpoint'
  | 'endpoint_override'
  | 'endpoint_type'
  | 'region_name'
  | `tls_${'min_version' | 'ciphers'}`
  | `${'ca' | 'cert' | 'key'}file`;

/** keystoneauth's options, by their names in a section such as `[nova]`. Empty text counts as unset. */
export type ClientSection = { readonly [Name in TextOption]?: string | undefined } & {
  readonly valid_interfaces?: readonly string[] | undefined;
  readonly insecure?: boolean | undefined;
  /** In seconds. */
  readonly timeout?: number | undefined;
};

/**
 * A client for `service` (`compute`, `placement`, `baremetal`), or undefined when the section has no `auth_type`.
 * Throws KeystoneError when the section is incomplete.
 */
export function clientFromConfig(
  section: ClientSection,
  service: string,
  { env }: Pick<ClientOptions, 'env'> = {},
): ServiceClient | undefined {
  if (!section.auth_type) return undefined;
  const tlsMinVersion = section.tls_min_version || undefined;
  if (tlsMinVersion !== undefined && tlsMinVersion !== '1.2' && tlsMinVersion !== '1.3') {
    throw new KeystoneError('settings', `tls_min_version, in the section for ${service}, must be 1.2 or 1.3`);
  }
  const auth = new AuthReader(section, service).auth();
  const interfaces = section.valid_interfaces?.length
    ? section.valid_interfaces
    : [section.endpoint_type || 'public'];
  return createClient({
    auth,
    service,
    endpoint: section.endpoint_override || (auth.type === 'none' && section.endpoint) || undefined,
    interfaces: interfaces.map((name) => name.replace(/URL$/, '')),
    region: section.region_name,
    caFile: section.cafile,
    certFile: section.certfile,
    keyFile: section.keyfile,
    insecure: section.insecure,
    tlsMinVersion,
    tlsCiphers: section.tls_ciphers,
    env,
    timeoutMs: section.timeout ? section.timeout * 1000 : undefined,
  });
}

class AuthReader {
  readonly #section: ClientSection;
  readonly #service: string;

  constructor(section: ClientSection, service: string) {
    this.#section = section;
    this.#service = service;
  }

  auth(): Auth {
    switch (this.#need('auth_type')) {
      case 'password':
      case 'v3password':
        return {
          type: 'password',
          authUrl: this.#need('auth_url'),
          user: this.#user(),
          password: this.#need('password'),
          scope: this.#scope(),
        };
      case 'token':
      case 'v3token':
        return {
          type: 'token',
          authUrl: this.#need('auth_url'),
          token: this.#need('token'),
          scope: this.#scope(),
        };
      case 'v3applicationcredential': {
        const id = this.#section.application_credential_id;
        return {
          type: 'application-credential',
          authUrl: this.#need('auth_url'),
          credential: id ? { id } : { name: this.#need('application_credential_name'), user: this.#user() },
          secret: this.#need('application_credential_secret'),
        };
      }
      case 'none':
        return { type: 'none', headers: { 'x-auth-token': 'notused' } };
      case 'admin_token':
        return { type: 'none', headers: { 'x-auth-token': this.#need('token') } };
      case 'http_basic': {
        const pair = Buffer.from(`${this.#need('username')}:${this.#need('password')}`);
        return { type: 'none', headers: { authorization: `Basic ${pair.toString('base64')}` } };
      }
      default:
        throw this.#problem('is not supported');
    }
  }

  #user(): Ref {
    const id = this.#section.user_id;
    return id ? { id } : { name: this.#need('username'), domain: this.#domainOf('user') };
  }

  #scope(): Scope | undefined {
    const { project_id, project_name, system_scope, trust_id } = this.#section;
    const domain = this.#domain('domain');
    const scopes: Scope[] = [];
    if (project_id) scopes.push({ project: { id: project_id } });
    else if (project_name)
      scopes.push({ project: { name: project_name, domain: this.#domainOf('project') } });
    if (domain) scopes.push({ domain });
    if (trust_id) scopes.push({ 'OS-TRUST:trust': { id: trust_id } });
    if (scopes.length > 1) throw this.#problem('takes only one of a project, a domain and a trust');
    // keystoneauth's `Auth.get_auth_ref` refuses system_scope beside another scope. Here the narrower one wins.
    return scopes[0] ?? (system_scope ? { system: { all: true } } : undefined);
  }

  #domainOf(owner: 'user' | 'project'): DomainRef {
    const domain = this.#domain(`${owner}_domain`) ?? this.#domain('default_domain');
    if (!domain) throw this.#problem(`needs ${owner}_domain_name or ${owner}_domain_id`);
    return domain;
  }

  #domain(prefix: 'user_domain' | 'project_domain' | 'default_domain' | 'domain'): DomainRef | undefined {
    const id = this.#section[`${prefix}_id`];
    const name = this.#section[`${prefix}_name`];
    if (id) return { id };
    return name ? { name } : undefined;
  }

  #need(name: TextOption): string {
    const value = this.#section[name];
    if (!value) throw this.#problem(`needs ${name}`);
    return value;
  }

  #problem(text: string): KeystoneError {
    const type = JSON.stringify(this.#section.auth_type);
    return new KeystoneError('settings', `auth_type ${type}, in the section for ${this.#service}, ${text}`);
  }
}
