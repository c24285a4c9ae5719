import type { Dice } from './dice.js';
import type { Hosts } from './hosts.js';
import { CallFailed, type NeutronApi, type Resource } from './neutron-api.js';

/** Something that a user does, and how often compared with other things. */
export interface Action {
  weight: number;
  run(tenant: Tenant): Promise<unknown>;
}

export interface Surroundings {
  api: NeutronApi;
  hosts: Hosts;
  externalNetworks: readonly Resource[];
}

/** One project's client. It makes one call at a time and remembers what it has made. */
export class Tenant {
  readonly api: NeutronApi;
  readonly hosts: Hosts;
  readonly dice: Dice;
  readonly projectId: string;
  readonly #commonNetworks: readonly Resource[];
  readonly #made = new Map<string, Map<string, Resource>>();
  #serial = 0;

  constructor(surroundings: Surroundings, dice: Dice) {
    this.api = surroundings.api;
    this.hosts = surroundings.hosts;
    this.#commonNetworks = surroundings.externalNetworks;
    this.dice = dice;
    this.projectId = dice.hex(32);
  }

  get externalNetworks(): Resource[] {
    return [...this.#commonNetworks, ...this.all('networks', (network) => network['router:external'])];
  }

  /** A number from 1 to 250 for address ranges. It repeats only after all have been used. */
  serial(): number {
    return (this.#serial++ % 250) + 1;
  }

  all(collection: string, where: (item: Resource) => unknown = () => true): Resource[] {
    return [...this.#shelf(collection).values()].filter(where);
  }

  pick(collection: string, where?: (item: Resource) => unknown): Resource {
    return this.dice.pick(this.all(collection, where));
  }

  /** The id of any resource in the collection, or null now and then and when there is none. */
  idOrNull(collection: string): string | null {
    return this.dice.pick([null, ...this.all(collection).map(({ id }) => id)]);
  }

  remember(collection: string, item: Resource): Resource {
    this.#shelf(collection).set(item.id, item);
    return item;
  }

  forget(collection: string, item: Resource): void {
    this.#shelf(collection).delete(item.id);
  }

  async create(collection: string, fields: object): Promise<Resource> {
    // Resources below another one, and segments, belong to no project of their own.
    const owned = collection !== 'segments' && collection.split('/').length < 3;
    const owner = owned ? { project_id: this.projectId } : {};
    return this.remember(collection, await this.api.create(collection, { ...owner, ...fields }));
  }

  async update(collection: string, item: Resource, fields: object): Promise<Resource> {
    const update = this.api.update(collection, item.id, fields);
    return this.remember(collection, await this.#forgettingIfGone(collection, item, update));
  }

  async delete(collection: string, item: Resource): Promise<void> {
    await this.#forgettingIfGone(collection, item, this.api.delete(collection, item.id));
    this.forget(collection, item);
  }

  /** Neutron deletes some resources along with others. */
  async #forgettingIfGone<Reply>(collection: string, item: Resource, call: Promise<Reply>): Promise<Reply> {
    try {
      return await call;
    } catch (error) {
      const gone = error instanceof CallFailed && error.call.status === 404;
      if (gone && error.call.error?.includes(`${item.id} `)) this.forget(collection, item);
      throw error;
    }
  }

  #shelf(collection: string): Map<string, Resource> {
    const shelf = this.#made.get(collection) ?? new Map<string, Resource>();
    this.#made.set(collection, shelf);
    return shelf;
  }
}

export interface FixedIp {
  subnet_id: string;
  ip_address: string;
}

export function ipv4Addresses(port: Resource): FixedIp[] {
  return (port.fixed_ips as FixedIp[]).filter(({ ip_address }) => ip_address.includes('.'));
}

/** An address in one of the generated subnets, which are all /24 or /64. */
export function addressIn(subnet: Resource, host: number): string {
  return String(subnet.cidr).replace(/0?\/\d+$/, String(host));
}
