import type { Observed } from '@ovnkeeper/revision-sync';
import { inferReleases, type Evidence } from '../releases/infer.js';
import type { Releases } from '../releases/releases.js';
import type { Settings } from '../settings/index.js';
import { narrowed, type Selection } from '../db/bulk.js';
import { evidenceIn } from '../db/api-workers.js';
import type { Database } from '../db/tables/index.js';
import { loadNetworks } from './load-networks.js';
import { loadPorts } from './load-ports.js';
import type { Network, Port, Segment, Subnet } from './records.js';

/** One snapshot of SQL, and what decides how it is read. */
export interface Reader {
  /** It is closed before anything is projected. */
  sql: Database;
  /** As `releases.target` reads them. */
  settings: Settings;
  releases: Releases;
  observed: Observed;
  resources: Resources;
}

/** Call it inside the snapshot, which has checked the schema. */
export function readerOf(
  sql: Database,
  cloud: Omit<Evidence, 'schema'> & { observed: Observed; releases?: Releases | undefined },
): Reader {
  const { observed, releases = inferReleases({ ...cloud, ...evidenceIn(sql) }) } = cloud;
  return {
    sql,
    observed,
    releases,
    settings: releases.target.settings,
    resources: new Resources(sql, observed),
  };
}

/** The networks and ports of one snapshot. Each is read once, however many extensions ask for it. */
export class Resources {
  readonly networks = new Map<string, Network>();
  readonly segments = new Map<string, Segment>();
  readonly subnets = new Map<string, Subnet>();
  readonly ports = new Map<string, Port>();
  readonly #sql: Database;
  readonly #observed: Observed | undefined;
  readonly #askedNetworks = new Asked();
  readonly #askedPorts = new Asked();

  /** `observed` decides between a port's ACTIVE bindings, if it has several. */
  constructor(sql: Database, observed?: Observed) {
    this.#observed = observed;
    this.#sql = sql;
  }

  /** Brings in these networks, with their segments and subnets. Unknown ids are passed over. */
  async loadNetworks(ids: Selection): Promise<void> {
    for (const network of await loadNetworks(this.#sql, this.#askedNetworks.lacking(ids))) {
      this.networks.set(network.id, network);
      for (const segment of network.segments) this.segments.set(segment.id, segment);
      for (const subnet of network.subnets) this.subnets.set(subnet.id, subnet);
    }
    this.#askedNetworks.add(ids);
  }

  /** Brings in these ports and their networks. */
  async loadPorts(ids: Selection): Promise<void> {
    const fresh = this.#askedPorts.lacking(ids);
    if (fresh.length === 0) return;
    const ports = [...(await loadPorts(this.#sql, fresh, this.#observed))];
    for (const port of ports) this.ports.set(port.id, port);
    await this.loadNetworks(narrowed(fresh, () => ports.map((port) => port.networkId)));
    this.#askedPorts.add(ids);
  }

  // For resources that another one refers to. A missing one blocks the unit that needs it.

  network(id: string): Network {
    return this.networks.get(id) ?? missing('network', id);
  }

  subnet(id: string): Subnet {
    return this.subnets.get(id) ?? missing('subnet', id);
  }

  port(id: string): Port {
    return this.ports.get(id) ?? missing('port', id);
  }
}

function missing(kind: string, id: string): never {
  throw new Error(`it refers to ${kind} ${id}, which Neutron's database does not have`);
}

/** Ids count only once their read has succeeded, or a failed one would pass for resources that are gone. */
class Asked {
  readonly #ids = new Set<string>();
  #everything = false;

  lacking(ids: Selection): Selection {
    if (this.#everything) return [];
    return ids === 'all' ? ids : ids.filter((id) => !this.#ids.has(id));
  }

  add(ids: Selection): void {
    if (ids === 'all') this.#everything = true;
    else if (!this.#everything) for (const id of ids) this.#ids.add(id);
  }
}
