import type { ServiceClient } from '@ovnkeeper/keystone';

export interface Provider {
  readonly uuid: string;
  readonly name: string;
  readonly parent_provider_uuid: string | null;
}

export type Inventory = Readonly<Record<string, number>>;

interface Parts {
  traits: readonly string[];
  inventories: Readonly<Record<string, Inventory>>;
}

/** Placement understood the request and said no. Trying again at once would not help. */
export class PlacementRefusal extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(call: string, status: number, body: unknown) {
    const [error] = (body as { errors?: { code?: string; detail?: string }[] } | undefined)?.errors ?? [];
    const detail = error?.detail ? `: ${error.detail.replace(/\s+/g, ' ').trim()}` : '';
    super(`Placement refused ${call} with HTTP ${status}${detail}`);
    this.status = status;
    this.code = error?.code;
  }
}

const maxGenerationTries = 10;

export class PlacementApi {
  readonly #client: ServiceClient;
  readonly #signal: AbortSignal | undefined;
  readonly #knownTraits = new Set<string>();

  constructor(client: ServiceClient, signal?: AbortSignal) {
    this.#client = client;
    this.#signal = signal;
  }

  async providers(filter: { name?: string; in_tree?: string } = {}): Promise<Provider[]> {
    const query = new URLSearchParams(filter).toString();
    const body = await this.#call('GET', `/resource_providers${query && `?${query}`}`);
    return (body as { resource_providers: Provider[] }).resource_providers;
  }

  async saveProvider({ uuid, name, parent_provider_uuid }: Provider): Promise<void> {
    const update = (): Promise<unknown> =>
      this.#call('PUT', `/resource_providers/${uuid}`, { name, parent_provider_uuid });
    const create = (): Promise<unknown> =>
      this.#call('POST', '/resource_providers', { uuid, name, parent_provider_uuid });
    await update().catch(onStatus(404, create));
  }

  async deleteProvider(uuid: string): Promise<void> {
    await this.#call('DELETE', `/resource_providers/${uuid}`).catch(onStatus(404, () => undefined));
  }

  /** The aggregates of a provider; none if there is no such provider. */
  async aggregatesOf(uuid: string): Promise<readonly string[]> {
    const path = `/resource_providers/${encodeURIComponent(uuid)}/aggregates`;
    const body = await this.#call('GET', path).catch(onStatus(404, () => undefined));
    return (body as { aggregates?: string[] } | undefined)?.aggregates ?? [];
  }

  /** `decide` gives the new value, or undefined to leave it. It is asked again if another writer got in between. */
  async edit<Part extends keyof Parts>(
    uuid: string,
    part: Part,
    decide: (present: Parts[Part]) => Promise<Parts[Part] | undefined> | Parts[Part] | undefined,
  ): Promise<void> {
    const path = `/resource_providers/${uuid}/${part}`;
    for (let tries = 1; ; tries++) {
      const present = (await this.#call('GET', path)) as Parts & { resource_provider_generation: number };
      const wanted = await decide(present[part]);
      if (wanted === undefined) return;
      try {
        const { resource_provider_generation } = present;
        await this.#call('PUT', path, { resource_provider_generation, [part]: wanted });
        return;
      } catch (error) {
        const raced = error instanceof PlacementRefusal && error.code === 'placement.concurrent_update';
        if (!raced || tries === maxGenerationTries) throw error;
      }
    }
  }

  async defineTraits(traits: readonly string[]): Promise<void> {
    for (const trait of traits.filter((each) => !this.#knownTraits.has(each))) {
      await this.#call('PUT', `/traits/${trait}`);
      this.#knownTraits.add(trait);
    }
  }

  async #call(method: 'GET' | 'POST' | 'PUT' | 'DELETE', path: string, body?: unknown): Promise<unknown> {
    const { status, body: answer } = await this.#client.request({
      method,
      path,
      body,
      headers: { 'openstack-api-version': 'placement 1.37' },
      signal: this.#signal,
    });
    if (status < 300) return answer;
    if ([400, 404, 409].includes(status)) throw new PlacementRefusal(`${method} ${path}`, status, answer);
    throw new Error(`Placement answered ${method} ${path} with HTTP ${status}`);
  }
}

function onStatus<T>(status: number, recover: () => T): (error: unknown) => T {
  return (error) => {
    if (error instanceof PlacementRefusal && error.status === status) return recover();
    throw error;
  };
}
