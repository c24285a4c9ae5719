import { chassisFacts, type Chassis, type Southbound } from '@ovnkeeper/ovn';
import type { Client, Logger, MonitorSpec, Replica, WaitOptions } from '@ovnkeeper/ovsdb';
import { monitoredColumns, Reconciler } from '@ovnkeeper/revision-sync';
import { connectDatabase, type Database } from '../db/index.js';
import { followPlacement } from '../projection/ha-groups/southbound-placement.js';
import { sqlRevisionStore } from '../store/revisions.js';
import type { Infer } from '../releases/sampled-signs.js';
import { withScopedSync } from './scoped-sync.js';
import { neutronModel } from './neutron-model.js';
import type { Settings } from '../settings/index.js';
import { connectNorthbound, connectSouthbound } from './ovn-connect.js';
import type { Extension } from '../extension/extension.js';
import { revisionTypesOf } from './extensions.js';

/** What a sync works on. */
export interface Cloud {
  readonly settings: Settings;
  readonly db: Database;
  readonly sync: Pick<Reconciler, 'plan' | 'repair' | 'observe'>;
  /** With it, the audit of port status knows which chassis holds each port. */
  readonly sb?: { readonly client: Client<Southbound> };
  /** Those that `sync` was made with. An audit runs their checks. */
  readonly extensions?: readonly Extension[] | undefined;
  /** @internal Set where NB's rows are fetched on demand. */
  readonly scoped?: { readonly sync: Pick<Reconciler, 'examine'>; readonly infer: Infer } | undefined;
  chassis(this: void): readonly Chassis[];
}

export interface OpenCloud extends Cloud, AsyncDisposable {
  readonly sync: Reconciler;
  readonly nb: Replica;
  close(): Promise<void>;
}

export interface OpenOptions {
  /** Replicate all of the northbound database, as journals and undo need. */
  everyColumn?: boolean | undefined;
  /** Once the northbound database has been away for this long, whatever waits for it fails. */
  longestOutageMs?: number | undefined;
  /** Further kinds of unit, beside Neutron's own. */
  extensions?: readonly Extension[] | undefined;
  logger?: Logger | undefined;
}

/** Connects to the three databases for a one-shot job. It tries each once, and joins no ring. */
export function openCloud(settings: Settings, options: OpenOptions = {}): Promise<OpenCloud> {
  return connectCloud(settings, options, async (cloud, client, wait) => {
    const model = neutronModel({ ...cloud, placementOf: await followPlacement(cloud.sb.client, wait) });
    const everything: MonitorSpec = Object.fromEntries(
      [...client.schema.tables.keys()].map((table) => [table, true]),
    );
    const columns = options.everyColumn ? everything : monitoredColumns(model, client.schema);
    const nb: Replica = await client.monitor(columns, wait);
    if (options.longestOutageMs !== undefined) closeAfterOutage(nb, options.longestOutageMs);

    const revisions = sqlRevisionStore(cloud.db, revisionTypesOf(cloud));
    const graceMs = settings.ovnkeeper.grace_period * 1000;
    return { ...cloud, nb, sync: new Reconciler({ client, replica: nb, model, revisions, graceMs }) };
  });
}

/** @internal */
export type ScopedCloud = Omit<OpenCloud, 'nb'>;

/**
 * The same for a job on a few units: see `withScopedSync`.
 * @internal
 */
export function openScopedCloud(
  settings: Settings,
  options: Omit<OpenOptions, 'everyColumn'> = {},
): Promise<ScopedCloud> {
  return connectCloud(settings, options, async (cloud, client, wait) => {
    if (options.longestOutageMs !== undefined)
      closeAfterOutage(await client.monitor({ NB_Global: ['name'] }, wait), options.longestOutageMs);
    return withScopedSync(cloud, client);
  });
}

type Connected = Omit<OpenCloud, 'nb' | 'sync'> & Required<Pick<Cloud, 'sb'>>;

async function connectCloud<Open>(
  settings: Settings,
  { extensions, logger }: OpenOptions,
  finish: (cloud: Connected, nb: Client, wait: WaitOptions) => Promise<Open>,
): Promise<Open> {
  const connecting = [
    connectDatabase(settings),
    connectNorthbound(settings, { logger }),
    connectSouthbound(settings, { logger }),
  ] as const;
  const close = async (): Promise<void> => {
    const [db, ...clients] = connecting;
    await Promise.allSettled([
      db.then((each) => each.destroy()),
      ...clients.map(async (each) => (await each).close()),
    ]);
  };

  try {
    // Waiting for all three makes the same mistake always give the same error.
    await Promise.allSettled(connecting);
    const [db, client, southbound] = [
      await connecting[0],
      (await connecting[1]) as Client,
      await connecting[2],
    ];
    const timeoutMs = settings.ovn.ovsdb_connection_timeout * 1000;
    const sb = await southbound.monitor({ Chassis: ['name', 'hostname', 'other_config'] }, { timeoutMs });
    const chassis = (): Chassis[] => sb.rows('Chassis').map(chassisFacts);
    const connected = { settings, db, extensions, sb: { client: southbound }, chassis, close };
    return await finish({ ...connected, [Symbol.asyncDispose]: close }, client, { timeoutMs });
  } catch (error) {
    await close();
    throw error;
  }
}

function closeAfterOutage(replica: Replica, ms: number): void {
  let timer: NodeJS.Timeout | undefined;
  replica.onReadyChange((ready) => {
    clearTimeout(timer);
    if (!ready) timer = setTimeout(() => void replica.client.close(), ms).unref();
  });
}
