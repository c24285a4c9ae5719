import { randomUUID } from 'node:crypto';
import type { Sandbox } from '@ovnkeeper/testing';
import type { Overrides } from '../cloud/cloud.js';
import { StubService, type StubOptions, type StubReply, type StubRequest } from './stub-service.js';

export interface StubProvider {
  uuid: string;
  name: string;
  parent_provider_uuid: string | null;
  generation: number;
  traits: string[];
  inventories: Record<string, Record<string, number>>;
  aggregates: string[];
  /** It has allocations, so it cannot be deleted. */
  inUse: boolean;
}

type Body = Partial<StubProvider> & { resource_provider_generation?: number };

/** Placement's providers, traits, inventories and generations. */
export class StubPlacement extends StubService {
  readonly providers = new Map<string, StubProvider>();
  readonly traits = new Set<string>();

  static start(sandbox: Sandbox, options?: StubOptions): Promise<StubPlacement> {
    return new StubPlacement(sandbox, options).resume();
  }

  /** Options that reach this stub without Keystone. */
  get overrides(): Overrides {
    return { 'placement.auth_type': 'none', 'placement.endpoint': this.url };
  }

  /** Adds a provider, as nova-compute does for its hypervisor. */
  add(name: string, values: Partial<StubProvider> = {}): StubProvider {
    const empty = { generation: 0, traits: [], inventories: {}, aggregates: [], inUse: false };
    const provider = { uuid: randomUUID(), name, parent_provider_uuid: null, ...empty, ...values };
    this.providers.set(provider.uuid, provider);
    return provider;
  }

  named(name: string): StubProvider | undefined {
    return [...this.providers.values()].find((provider) => provider.name === name);
  }

  protected answer({ method, path, query, body: sent }: StubRequest): StubReply {
    const [, collection, id, part] = path.split('/');
    const body = sent as Body;
    if (collection === 'traits' && id) {
      this.traits.add(id);
      return { status: 201 };
    }
    if (collection !== 'resource_providers') return { status: 404 };
    if (id === undefined) return method === 'POST' ? this.#create(body) : this.#list(query);

    const provider = this.providers.get(id);
    if (!provider) return { status: 404 };
    if (part === 'traits' || part === 'inventories' || part === 'aggregates') {
      const refusal = method === 'PUT' ? this.#replace(provider, part, body) : undefined;
      const state = { [part]: provider[part], resource_provider_generation: provider.generation };
      return refusal ?? { status: 200, body: state };
    }
    if (method !== 'DELETE') return { status: 200, body: Object.assign(provider, body) };
    if (provider.inUse) return conflict('placement.resource_provider.inuse');
    this.providers.delete(id);
    return { status: 204 };
  }

  #list(query: URLSearchParams): StubReply {
    const name = query.get('name');
    const tree = query.get('in_tree');
    const resource_providers = [...this.providers.values()]
      .filter((provider) => name === null || provider.name === name)
      .filter((provider) => tree === null || this.#root(provider.uuid) === this.#root(tree));
    return { status: 200, body: { resource_providers } };
  }

  #root(uuid: string): string {
    const parent = this.providers.get(uuid)?.parent_provider_uuid;
    return parent ? this.#root(parent) : uuid;
  }

  #create(body: Body): StubReply {
    const { name = '', uuid = '', parent_provider_uuid: parent } = body;
    if (this.named(name) || this.providers.has(uuid)) return conflict('placement.duplicate_name');
    if (parent && !this.providers.has(parent)) return { status: 400 };
    return { status: 200, body: this.add(name, body) };
  }

  #replace(provider: StubProvider, part: keyof StubProvider, body: Body): StubReply | undefined {
    if (body.resource_provider_generation !== provider.generation)
      return conflict('placement.concurrent_update');
    if (body.traits?.some((trait) => !this.traits.has(trait))) return { status: 400 };
    Object.assign(provider, { [part]: body[part], generation: provider.generation + 1 });
    return undefined;
  }
}

function conflict(code: string): StubReply {
  return { status: 409, body: { errors: [{ status: 409, code, detail: code }] } };
}
