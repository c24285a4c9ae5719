import { isDeepStrictEqual } from 'node:util';
import { sql } from 'kysely';
import { chunks, groupBy, rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { toJsonColumn } from '../db/json-column.js';
import type { PortBinding, PortState } from '../resources/port-state.js';
import { deleteByKey, updateByKey } from './by-key.js';
import { raiseRevisions } from './revise.js';

interface Difference {
  before: PortState;
  after: PortState;
}

/** Leaves the ports' revisions to the caller. The number of statements does not grow with the number of ports, unless bindings change. */
export async function writePortChanges(transaction: Database, changes: readonly Difference[]): Promise<void> {
  const newStatus = changes.filter(({ before, after }) => before.status !== after.status);
  for (const [status, group] of groupBy(newStatus, ({ after }) => after.status)) {
    const ids = group.map(({ after }) => after.id);
    await updateByKey(transaction, 'ports', { id: ids }, sql`status = ${status}`);
    if (status === 'ACTIVE') await activateTrunks(transaction, ids);
  }
  await writeBlocks(transaction, changes);
  for (const { before, after } of changes) {
    if (after.binding && !isDeepStrictEqual(before.binding, after.binding)) {
      await replaceBinding(transaction, before, after.binding);
    }
  }
}

/** Upstream: the trunk plugin's `_trigger_trunk_status_change`. */
async function activateTrunks(transaction: Database, parentIds: readonly string[]): Promise<void> {
  const query = transaction
    .selectFrom('trunks')
    .select(['id', 'standard_attr_id'])
    .where('status', '!=', 'ACTIVE');
  const trunks = await rowsWhere(query, 'port_id', parentIds);
  await updateByKey(transaction, 'trunks', { id: trunks.map(({ id }) => id) }, sql`status = 'ACTIVE'`);
  await raiseRevisions(
    transaction,
    trunks.map((trunk) => trunk.standard_attr_id),
  );
}

async function writeBlocks(transaction: Database, changes: readonly Difference[]): Promise<void> {
  const removed = changes.flatMap(({ before, after }) => blocksOnlyIn(before, after));
  for (const [entity, blocks] of groupBy(removed, (block) => block.entity)) {
    for (const some of chunks(blocks)) {
      // This table is all key, so a list of ids may get a scan even with a hint. A join looks up each row.
      const ids = sql.join(
        some.map((block) => sql`select ${block.standard_attr_id} as id`),
        sql` union all `,
      );
      await sql`delete block from (${ids}) as port straight_join provisioningblocks as block force index (primary)
        on block.standard_attr_id = port.id and block.entity = ${entity}`.execute(transaction);
    }
  }
  for (const blocks of chunks(changes.flatMap(({ before, after }) => blocksOnlyIn(after, before)))) {
    await transaction
      .insertInto('provisioningblocks')
      .values(blocks)
      .onDuplicateKeyUpdate({ entity: sql`entity` })
      .execute();
  }
}

function blocksOnlyIn(port: PortState, other: PortState): { standard_attr_id: number; entity: string }[] {
  return port.blocks
    .filter((entity) => !other.blocks.includes(entity))
    .map((entity) => ({ standard_attr_id: port.standard_attr_id, entity }));
}

async function replaceBinding(transaction: Database, port: PortState, binding: PortBinding): Promise<void> {
  // The host is part of both tables' primary keys.
  const hosts = [port.binding?.host ?? binding.host, binding.host];
  for (const table of ['ml2_port_binding_levels', 'ml2_port_bindings'] as const) {
    await deleteByKey(transaction, table, { port_id: port.id, host: hosts });
  }
  const { host, vif_type, vnic_type, profile, vif_details, levels } = binding;
  await transaction
    .insertInto('ml2_port_bindings')
    .values({
      port_id: port.id,
      host,
      vif_type,
      vnic_type,
      profile: toJsonColumn(profile),
      vif_details: toJsonColumn(vif_details),
      status: 'ACTIVE',
    })
    .execute();
  if (levels.length === 0) return;
  await transaction
    .insertInto('ml2_port_binding_levels')
    .values(
      levels.map(({ driver, segment_id }, level) => ({ port_id: port.id, host, level, driver, segment_id })),
    )
    .execute();
}
