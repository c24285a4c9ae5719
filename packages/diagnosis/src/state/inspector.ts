import {
  followNamedGateways,
  followPlacement,
  GatewayAdmin,
  readReleases,
  withScopedSync,
  type Cloud,
  type Database,
  type Extension,
  type GatewaysOf,
  type GatewayView,
  type OpenCloud,
  type Settings,
} from '@ovnkeeper/neutron';
import type { Northbound, Southbound } from '@ovnkeeper/ovn';
import type { Client, Replica } from '@ovnkeeper/ovsdb';
import { Hosts } from './hosts.js';

/** The ways to a cloud. Each is asked whenever it is needed, and may reject: what needs it is then skipped. */
export interface Sources {
  readonly settings: Settings;
  db(): Promise<Database>;
  nb(): Promise<Client<Northbound>>;
  sb(): Promise<Client<Southbound>>;
  /** For comparing OVN with Neutron. */
  cloud(): Promise<Cloud>;
  /** @internal A server's own, with `portColumns`. They spare it a download of every port for each check. */
  readonly replicas?: { nb: Replica<Northbound>; sb: Replica<Southbound> };
}

/** Reads a cloud for `checkCloud` and `explain`. Its few small replicas live as long as the clients. */
export class Inspector {
  /** @internal */
  readonly sources: Sources;
  /** @internal */
  readonly hosts: () => Promise<Hosts>;
  /** @internal */
  readonly placement: () => ReturnType<typeof followPlacement>;
  /** @internal */
  readonly namedGateways: () => Promise<GatewaysOf>;
  readonly #admin: () => Promise<GatewayAdmin>;

  constructor(sources: Sources) {
    const { settings } = sources;
    this.sources = sources;
    this.hosts = once(async () => Hosts.open(await sources.nb(), await sources.sb(), settings));
    this.placement = once(async () => followPlacement(await sources.sb()));
    this.namedGateways = once(async () =>
      followNamedGateways({ settings, nb: await sources.nb(), sb: await sources.sb() }),
    );
    this.#admin = once(async () => {
      const cloud = { settings, db: await sources.db(), nb: await sources.nb(), sb: await sources.sb() };
      return GatewayAdmin.open({ ...cloud, releases: () => readReleases(cloud) });
    });
  }

  /** @internal A cloud on these connections that fetches rows on demand. Release it after one job. */
  async scopedCloud(
    extensions: readonly Extension[] = [],
    options?: { graceMs: number },
  ): Promise<Cloud & { release(this: void): void }> {
    const { sources } = this;
    const [db, nb, sb, hosts] = [
      await sources.db(),
      await sources.nb(),
      await sources.sb(),
      await this.hosts(),
    ];
    const { chassis } = hosts.now();
    const cloud = { settings: sources.settings, db, sb: { client: sb }, extensions, chassis: () => chassis };
    return withScopedSync(cloud, nb as unknown as Client, options);
  }

  /** @internal */
  async gateways(): Promise<GatewayView> {
    return (await this.#admin()).view();
  }
}

/** Uses the connections of a cloud that is open already. */
export function inspectorOf(cloud: OpenCloud): Inspector {
  return new Inspector({
    settings: cloud.settings,
    db: async () => cloud.db,
    nb: async () => cloud.nb.client as unknown as Client<Northbound>,
    sb: async () => cloud.sb?.client ?? Promise.reject(new Error('the cloud has no southbound client')),
    cloud: async () => cloud,
  });
}

/** A failure is not remembered. */
function once<Result>(open: () => Promise<Result>): () => Promise<Result> {
  let opening: Promise<Result> | undefined;
  return () =>
    (opening ??= open().catch((error: unknown) => {
      opening = undefined;
      throw error;
    }));
}
