import { inGroup, type Entry } from '@ovnkeeper/oslo-config';

// The sync command talks to none of these services, so a mistake here must not stop it.
const text = { type: 'string', lazy: true } as const;
const credential = { ...text, sectionOption: 'auth_section' } as const;

/** What keystoneauth reads from the section of each service that Neutron calls. */
const clientOptions = {
  auth_section: { ...text, help: 'Another section that holds auth_type and the credentials.' },
  auth_type: {
    ...credential,
    deprecatedNames: ['auth_plugin'],
    help: 'password, v3password, v3applicationcredential, token, admin_token, http_basic or none. When unset, the service is not called.',
  },
  auth_url: { ...credential, help: "Keystone's URL." },
  username: { ...credential, deprecatedNames: ['user-name', 'user_name'], help: "The user's name." },
  user_id: { ...credential, help: "The user's id." },
  password: { ...credential, secret: true, help: "The user's password." },
  user_domain_name: { ...credential, help: "The user's domain, by name." },
  user_domain_id: { ...credential, help: "The user's domain, by id." },
  project_name: {
    ...credential,
    deprecatedNames: ['tenant-name', 'tenant_name'],
    help: 'The project, by name.',
  },
  project_id: { ...credential, deprecatedNames: ['tenant-id', 'tenant_id'], help: 'The project, by id.' },
  project_domain_name: { ...credential, help: "The project's domain, by name." },
  project_domain_id: { ...credential, help: "The project's domain, by id." },
  default_domain_name: { ...credential, help: 'The domain of user and project when they name none.' },
  default_domain_id: { ...credential, help: 'The same, by id.' },
  domain_name: { ...credential, help: 'A domain to scope to, by name.' },
  domain_id: { ...credential, help: 'A domain to scope to, by id.' },
  system_scope: { ...credential, help: 'all, for a system-scoped token.' },
  trust_id: { ...credential, help: 'A trust to scope to.' },
  application_credential_id: { ...credential, help: 'The application credential, by id.' },
  application_credential_name: {
    ...credential,
    help: 'The application credential, by name; it needs the user too.',
  },
  application_credential_secret: {
    ...credential,
    secret: true,
    help: "The application credential's secret.",
  },
  token: { ...credential, secret: true, help: 'The token, for auth_type token and admin_token.' },
  endpoint: { ...credential, help: "The service's URL, for auth_type admin_token, http_basic and none." },
  endpoint_override: { ...text, help: "The service's URL, in place of the catalog's." },
  region_name: { ...text, help: 'The region whose endpoint is used.' },
  cafile: { ...text, help: 'The PEM file, or the directory, with the CAs to trust.' },
  certfile: { ...text, help: "The PEM file with the client's certificate." },
  keyfile: { ...text, help: "The PEM file with the client's key." },
  tls_min_version: { ...text, help: 'The oldest version of TLS to accept: 1.2 or 1.3.' },
  tls_ciphers: { ...text, help: "The ciphers to accept below TLS 1.3, in OpenSSL's form." },
  insecure: { type: 'boolean', default: false, lazy: true, help: "Do not check servers' certificates." },
  timeout: { type: 'float', lazy: true, help: 'Seconds that a request may take.' },
} as const;

const endpoint_type = {
  ...text,
  default: 'public',
  choices: ['public', 'admin', 'internal'],
  help: "Which of the catalog's endpoints is used.",
} as const;

export const novaOptions = inGroup('nova', { ...clientOptions, endpoint_type });

export const placementOptions = inGroup('placement', { ...clientOptions, endpoint_type });

export const ironicOptions = inGroup('ironic', {
  enable_notifications: {
    type: 'boolean',
    default: false,
    help: "Tell Ironic when a bare-metal port's status changes.",
  },
  ...clientOptions,
  valid_interfaces: {
    type: 'list',
    lazy: true,
    deprecatedNames: ['interface'],
    help: "Which of the catalog's endpoints are used, best first.",
  },
});

/** Neutron's clients for Nova and Placement never read `endpoint_override`, so a wrong one has gone unnoticed. */
export function endpointWarnings(entries: readonly Entry[]): string[] {
  return entries
    .filter((entry) => entry.name === 'endpoint_override' && entry.group !== 'ironic' && entry.text)
    .map(
      ({ group }) =>
        `[${group}] endpoint_override is used in place of the catalog, though Neutron ignores it; remove it unless it is right`,
    );
}
