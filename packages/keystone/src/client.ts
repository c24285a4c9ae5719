import { abortable } from '@ovnkeeper/work-queue';
import { findEndpoint, type EndpointFilter } from './catalog.js';
import type { Auth } from './credentials.js';
import { KeystoneError } from './errors.js';
import { Http, type HttpOptions, type ServiceRequest, type ServiceResponse } from './http.js';
import { Tokens } from './tokens.js';

/** An authenticated session with one OpenStack service. */
export interface ServiceClient {
  /** Gives any answer, whatever its status. Throws KeystoneError when there is none. */
  request(request: ServiceRequest): Promise<ServiceResponse>;
  /** Ends the connections, and the requests that are under way. */
  close(): Promise<void>;
}

export interface ClientOptions extends EndpointFilter, HttpOptions {
  readonly auth: Auth;
  /** The service's URL, in place of the catalog's. It may hold `%(project_id)s`. Auth `none` needs it. */
  readonly endpoint?: string | undefined;
  /** A monotonic clock in milliseconds. */
  readonly now?: () => number;
}

/** Connects to nothing until the first request. */
export function createClient(options: ClientOptions): ServiceClient {
  const { auth, service, endpoint, now = () => performance.now() } = options;
  const http = new Http(options);
  const close = (): Promise<void> => http.close();
  if (endpoint !== undefined) checkUrl(endpoint, `the endpoint of ${service}`);

  if (auth.type === 'none') {
    if (endpoint === undefined) {
      throw new KeystoneError('settings', `without Keystone, ${service} needs an endpoint`);
    }
    return { request: (request) => http.send(endpoint, withHeaders(request, auth.headers)), close };
  }

  checkUrl(auth.authUrl, `the auth_url for ${service}`);
  const tokens = new Tokens(auth, http, now);
  const attempt = async (request: ServiceRequest): Promise<ServiceResponse> => {
    const token = await abortable(tokens.get(), request.signal);
    try {
      const base =
        endpoint?.replace(/%\((project|tenant)_id\)s/g, token.projectId ?? '') ??
        findEndpoint(token.catalog, options);
      const response = await http.send(base, withHeaders(request, { 'x-auth-token': token.id }));
      if (response.status === 401) tokens.forget(token);
      return response;
    } catch (error) {
      // The service may have moved or been added since, and only a new token brings a new catalog.
      if (error instanceof KeystoneError && endpoint === undefined) tokens.doubtCatalog();
      throw error;
    }
  };

  return {
    async request(request) {
      const response = await attempt(request);
      return response.status === 401 ? attempt(request) : response;
    },
    close,
  };
}

function withHeaders(request: ServiceRequest, headers: ServiceRequest['headers']): ServiceRequest {
  return { ...request, headers: { ...request.headers, ...headers } };
}

function checkUrl(url: string, what: string): void {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new KeystoneError('settings', `${what} is not an http or https URL`);
  }
}
