import { chassisFacts, type Chassis, type Southbound } from '@ovnkeeper/ovn';
import type { Client, Logger, MonitorSpec, Replica } from '@ovnkeeper/ovsdb';
import { monitoredColumns, Reconciler } from '@ovnkeeper/revision-sync';
import { connectDatabase, type Database } from '../db/index.js';
import { followPlacement } from '../projection/ha-groups/southbound-placement.js';
import { sqlRevisionStore } from '../store/revisions.js';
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
export async function openCloud(settings: Settings, options: OpenOptions = {}): Promise<OpenCloud> {
  const { everyColumn, longestOutageMs, extensions, logger } = options;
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
    const placementOf = await followPlacement(southbound, { timeoutMs });
    const model = neutronModel({ db, settings, extensions, chassis, placementOf });
    const everything: MonitorSpec = Object.fromEntries(
      [...client.schema.tables.keys()].map((table) => [table, true]),
    );
    const nb: Replica = await client.monitor(
      everyColumn ? everything : monitoredColumns(model, client.schema),
      { timeoutMs },
    );

    if (longestOutageMs !== undefined) closeAfterOutage(nb, longestOutageMs);

    const graceMs = settings.ovnkeeper.grace_period * 1000;
    const sync = new Reconciler({
      client,
      replica: nb,
      model,
      revisions: sqlRevisionStore(db, revisionTypesOf({ settings, extensions })),
      graceMs,
    });
    return {
      settings,
      db,
      nb,
      extensions,
      sb: { client: southbound },
      sync,
      chassis,
      close,
      [Symbol.asyncDispose]: close,
    };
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
