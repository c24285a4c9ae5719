// Converts what ML2/OVS left in Neutron's database. Each step finds nothing to do the second time.
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { chunks, groupBy, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inSnapshot, inTransaction } from '../db/transactions.js';
import { unitKey } from '../resources/names.js';
import { fromJsonColumn } from '../db/json-column.js';
import { convertSegment, giveRoutersToOvn, setBindingColumn } from '../store/from-ovs.js';
import type { SqlChange, SqlPlan } from '../extension/sql-change.js';
import { startRevisionRows } from '../store/revisions.js';
import { findUntracked } from '../resources/untracked.js';
import type { StampOf } from '../resources/stamps.js';
import type { Writer } from '../releases/releases.js';
import { lockResources, revisePorts } from '../store/revise.js';

export async function planMigration(db: Database, writer: Writer, stampOf: StampOf): Promise<SqlPlan> {
  const changes = await inSnapshot(db, async (sql) => [
    ...(await planSegments(sql, db)),
    ...(await planBindings(sql, db, bridgeNames, stampOf)),
    ...(await planBindings(sql, db, subportProfiles, stampOf)),
    ...(await planProviders(sql, db)),
    ...(await planRevisionRows(sql, db, writer)),
  ]);
  return { changes, findings: [] };
}

async function planSegments(sql: Database, db: Database): Promise<SqlChange[]> {
  const segments = await sql
    .selectFrom('networksegments as segment')
    .innerJoin('networks', 'networks.id', 'segment.network_id')
    .select(['segment.id', 'network_id', 'networks.name', 'segmentation_id'])
    .where('network_type', '=', 'vxlan')
    .orderBy('segment.id')
    .execute();
  return segments.map(({ id, network_id, name, segmentation_id }) => ({
    unit: unitKey('network', network_id),
    name: name ?? '',
    kind: 'update',
    table: 'networksegments',
    summary: `turn VXLAN segment ${id} into Geneve, with the same id ${segmentation_id}`,
    async apply() {
      await inTransaction(db, (tx) => convertSegment(tx, id));
      return [unitKey('network', network_id)];
    },
  }));
}

interface Binding {
  networkId: string;
  portId: string;
  host: string;
  /** The JSON column as it is, and the fields that it should have. */
  json: string;
  wanted: Readonly<Record<string, unknown>>;
}

interface BindingStep {
  column: 'vif_details' | 'profile';
  summary: string;
  read(sql: Database, portIds: Selection): Promise<Binding[]>;
}

const bridgeNames: BindingStep = {
  column: 'vif_details',
  summary: "name br-int as the bridge in its ports' bindings",
  async read(sql, portIds) {
    const query = sql
      .selectFrom('ml2_port_bindings as binding')
      .innerJoin('ports', 'ports.id', 'binding.port_id')
      .select(['network_id as networkId', 'port_id as portId', 'host', 'vif_details as json'])
      .where('vif_type', '=', 'ovs')
      .where('vnic_type', '=', 'normal')
      .where('binding.status', '=', 'ACTIVE');
    return (await rowsWhere(query, 'port_id', portIds)).map((row) => ({
      ...row,
      wanted: { bridge_name: 'br-int' },
    }));
  },
};

const subportProfiles: BindingStep = {
  column: 'profile',
  summary: "put the parent and the tag in its trunk subports' binding profiles",
  async read(sql, portIds) {
    const query = sql
      .selectFrom('subports')
      .innerJoin('trunks', 'trunks.id', 'subports.trunk_id')
      .innerJoin('ports', 'ports.id', 'subports.port_id')
      .innerJoin('ml2_port_bindings as binding', 'binding.port_id', 'subports.port_id')
      .select(['network_id as networkId', 'ports.id as portId', 'host', 'profile as json'])
      .select(['trunks.port_id as parent_name', 'segmentation_id as tag']);
    const rows = await rowsWhere(query, 'subports.port_id', portIds);
    return rows.map(({ parent_name, tag, ...binding }) => ({ ...binding, wanted: { parent_name, tag } }));
  },
};

function isOutdated({ json, wanted }: Binding): boolean {
  const present = fromJsonColumn(json);
  return Object.entries(wanted).some(([field, value]) => present[field] !== value);
}

/** Few enough that the API does not wait long for their locks. */
const PORTS_PER_TRANSACTION = 200;

async function planBindings(
  sql: Database,
  db: Database,
  step: BindingStep,
  stampOf: StampOf,
): Promise<SqlChange[]> {
  const outdated = (await step.read(sql, 'all')).filter(isOutdated);
  return [...groupBy(outdated, (binding) => binding.networkId)].map(([networkId, bindings]) => ({
    unit: unitKey('network', networkId),
    kind: 'update',
    table: 'ml2_port_bindings',
    summary: step.summary,
    async apply(): Promise<UnitKey[]> {
      const portIds = [...new Set(bindings.map(({ portId }) => portId))].sort();
      for (const some of chunks(portIds, PORTS_PER_TRANSACTION))
        await inTransaction(db, (tx) => updateBindings(tx, step, some, stampOf));
      return portIds.map((id) => unitKey('port', id));
    },
  }));
}

async function updateBindings(
  tx: Database,
  step: BindingStep,
  portIds: readonly string[],
  stampOf: StampOf,
): Promise<void> {
  await lockResources(tx, 'ports', portIds);
  const outdated = (await step.read(tx, portIds)).filter(isOutdated);
  for (const { portId, host, json, wanted } of outdated) {
    const fields = Object.entries({ ...fromJsonColumn(json), ...wanted }).sort(([a], [b]) =>
      a < b ? -1 : 1,
    );
    await setBindingColumn(tx, { portId, host }, step.column, Object.fromEntries(fields));
  }
  await revisePorts(
    tx,
    outdated.map(({ portId }) => portId),
    stampOf,
  );
}

const OVS_PROVIDERS = ['single_node', 'ha', 'dvr', 'dvrha'];

async function planProviders(sql: Database, db: Database): Promise<SqlChange[]> {
  const found = await sql
    .selectFrom('providerresourceassociations')
    .select('provider_name')
    .distinct()
    .where('provider_name', 'in', OVS_PROVIDERS)
    .orderBy('provider_name')
    .execute();
  return found.map(({ provider_name }) => ({
    unit: 'global',
    kind: 'update',
    table: 'providerresourceassociations',
    summary: `give the routers of provider ${provider_name} to provider ovn`,
    async apply() {
      await inTransaction(db, (tx) => giveRoutersToOvn(tx, provider_name));
    },
  }));
}

/** ML2/OVS keeps none. Without its row, a resource's lost update or deletion is never made up for. */
async function planRevisionRows(sql: Database, db: Database, writer: Writer): Promise<SqlChange[]> {
  return [...groupBy(await findUntracked(sql, writer), (resource) => resource.type)].map(
    ([type, resources]) => ({
      unit: 'global',
      kind: 'insert',
      table: 'ovn_revision_numbers',
      summary: `start the missing revision rows of ${type}`,
      async apply() {
        for (const some of chunks(resources)) await inTransaction(db, (tx) => startRevisionRows(tx, some));
      },
    }),
  );
}
