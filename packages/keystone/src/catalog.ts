import { KeystoneError } from './errors.js';

export interface CatalogEntry {
  readonly type: string;
  readonly endpoints?: readonly {
    readonly url: string;
    readonly interface: string;
    readonly region_id?: string | null;
    readonly region?: string | null;
  }[];
}

export interface EndpointFilter {
  /** The catalog's type: `compute`, `placement`, `baremetal`. */
  readonly service: string;
  /** Best first; `['public']` by default. */
  readonly interfaces?: readonly string[] | undefined;
  /** Any region by default. */
  readonly region?: string | undefined;
}

export function findEndpoint(catalog: readonly CatalogEntry[], filter: EndpointFilter): string {
  const { service, interfaces = ['public'], region } = filter;
  const endpoints = catalog
    .filter(({ type }) => type === service)
    .flatMap((entry) => entry.endpoints ?? [])
    .filter((endpoint) => !region || (endpoint.region_id ?? endpoint.region) === region);
  for (const wanted of interfaces) {
    const match = endpoints.find((endpoint) => endpoint.interface === wanted);
    if (match) return match.url;
  }
  const where = region ? ` in region ${region}` : '';
  const hint = catalog.length === 0 ? ' (it is empty: is a project set?)' : '';
  throw new KeystoneError(
    'no-endpoint',
    `Keystone's catalog has no ${interfaces.join(' or ')} endpoint for ${service}${where}${hint}`,
  );
}
