export type { EndpointFilter } from './catalog.js';
export { createClient, type ClientOptions, type ServiceClient } from './client.js';
export type { Auth, Credentials, DomainRef, FixedAuth, Ref, Scope } from './credentials.js';
export { KeystoneError } from './errors.js';
export { clientFromConfig, type ClientSection } from './from-config.js';
export type { HttpOptions, ServiceRequest, ServiceResponse } from './http.js';
