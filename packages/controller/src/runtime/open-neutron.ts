import {
  connectNorthbound,
  connectSouthbound,
  followPlacement,
  neutronModel,
  revisionTypesOf,
  sqlRevisionStore,
  type Extension,
  type Settings,
} from '@ovnkeeper/neutron';
import { chassisFacts, type Chassis, type Southbound } from '@ovnkeeper/ovn';
import type { DatabaseSchema, Replica } from '@ovnkeeper/ovsdb';
import { monitoredColumns, RotatingJournal } from '@ovnkeeper/revision-sync';
import { allOrFirstError, reconcilerFor, type Databases } from '@ovnkeeper/runtime';
import type { Context } from '../context.js';
import type { Controller } from '../controller.js';
import type { ServiceOutages } from './service-outages.js';
import { openServices } from './services.js';
import type { SqlConnection } from './sql-connection.js';

const CHASSIS_FACTS = { Chassis: ['name', 'hostname', 'other_config'] };

export type Connected = Omit<Context, 'ports' | 'ring' | 'contents'>;

export interface OpenOptions extends Pick<Context, 'settings' | 'logger' | 'dryRun'> {
  databases: Databases;
  sql: SqlConnection;
  outages: ServiceOutages;
  controllers: readonly Controller[];
  extensions: readonly Extension[] | undefined;
}

/** Opens what a context is made of, waiting for whatever is down. */
export async function openNeutron(
  { databases, sql, outages, controllers, extensions, ...basics }: OpenOptions,
  signal: AbortSignal,
): Promise<Connected> {
  const { settings } = basics;
  const [db, nbClient, sbClient] = await allOrFirstError(signal, (cancel) => [
    sql.open(cancel),
    databases.connect('northbound', (options) => connectNorthbound(settings, options), cancel),
    databases.connect('southbound', (options) => connectSouthbound(settings, options), cancel),
  ]);

  const placementOf = await followPlacement(sbClient, { signal });
  const model = neutronModel({ db, settings, extensions, placementOf, chassis: () => chassis() });
  const nbColumns = [monitoredColumns(model, nbClient.schema), ...controllers.map((each) => each.northbound)];
  const journal =
    !basics.dryRun && controllers.some(({ journals }) => journals) ? journalOf(settings) : undefined;
  if (journal) databases.closeAtEnd(() => journal.close());
  if (journal) nbColumns.push(everyColumn(nbClient.schema));
  const sbColumns = [CHASSIS_FACTS, ...controllers.map((each) => each.southbound)];
  const [nb, sb] = await Promise.all([
    databases.monitor('northbound', nbClient, nbColumns, signal),
    databases.monitor('southbound', sbClient, sbColumns, signal),
  ]);
  const chassis = followChassis(sb);

  const graceMs = settings.ovnkeeper.grace_period * 1000;
  const sync = reconcilerFor(basics, {
    client: nbClient,
    replica: nb,
    model,
    revisions: sqlRevisionStore(db, revisionTypesOf({ settings, extensions })),
    graceMs,
  });
  return {
    ...basics,
    db,
    nb,
    sb,
    chassis,
    sync,
    journal,
    extensions,
    services: openServices(basics, databases, outages),
  };
}

function journalOf({ ovnkeeper }: Settings): RotatingJournal | undefined {
  const { heal_journal: path, heal_journal_megabytes: megabytes, heal_journal_backups: backups } = ovnkeeper;
  return path ? new RotatingJournal({ path, bytes: megabytes * 2 ** 20, backups }) : undefined;
}

function everyColumn({ tables }: DatabaseSchema): Record<string, string[]> {
  return Object.fromEntries([...tables.values()].map(({ name, columns }) => [name, [...columns.keys()]]));
}

function followChassis(sb: Replica<Southbound>): () => readonly Chassis[] {
  let facts: Chassis[] | undefined;
  // Not `onChange`: this must be current before any controller's listener runs.
  sb.onUpdate((changes) => {
    if (changes.some(({ table }) => table === 'Chassis')) facts = undefined;
  });
  return () => (facts ??= sb.rows('Chassis').map(chassisFacts));
}
