import { isDeepStrictEqual } from 'node:util';
import { rowsWhere } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { isMigrating, readPorts, type PortState } from '../resources/port-state.js';
import type { PortEdit } from '../resources/port-status.js';
import { writePortChanges } from './write-ports.js';

/** May be called more than once for a port, the last time with its row locked. */
export type DecidePort = (port: PortState) => PortEdit | undefined;

export interface PortChange {
  readonly before: PortState;
  readonly after: PortState;
  readonly announce: PortEdit['announce'];
}

export interface EditOptions {
  /** Every port is likely to change, so its row is locked without a first look. */
  likely?: boolean | undefined;
  /** May add writes of its own. */
  beforeCommit?: (transaction: Database, changes: readonly PortChange[]) => Promise<void>;
}

/**
 * Changes ports in one transaction, with what Neutron's own hooks would do in SQL: the revision is
 * raised, the DHCP block completed and the trunk activated. Missing ports are skipped.
 */
export async function editPorts(
  db: Database,
  ids: readonly string[],
  decide: DecidePort,
  { likely, beforeCommit }: EditOptions = {},
): Promise<PortChange[]> {
  // Most looks find nothing to do, and those take no lock.
  const needed = likely ? ids : changesOf(await readPorts(db, ids), decide).map(({ before }) => before.id);
  if (needed.length === 0) return [];

  return inTransaction(db, async (transaction) => {
    await lockPorts(transaction, needed);
    const changes = changesOf(await readPorts(transaction, needed), decide);
    await writePortChanges(transaction, changes);
    await beforeCommit?.(transaction, changes);
    return changes;
  });
}

/** Every change that Python makes to a port or its binding writes one of these two rows. */
async function lockPorts(transaction: Database, ids: readonly string[]): Promise<void> {
  const query = transaction
    .selectFrom('ports')
    .innerJoin('standardattributes', 'standardattributes.id', 'ports.standard_attr_id')
    .select('standardattributes.revision_number')
    .forUpdate();
  await rowsWhere(query, 'ports.id', ids.toSorted());
}

function changesOf(ports: readonly PortState[], decide: DecidePort): PortChange[] {
  return ports.flatMap((before) => {
    const edit = decide(before);
    if (!edit) return [];
    const after = edited(before, edit);
    return after === before && !edit.announce ? [] : [{ before, after, announce: edit.announce }];
  });
}

/** Returns `port` itself if the edit changes nothing. */
function edited(port: PortState, edit: PortEdit): PortState {
  const { status = port.status, binding = port.binding, blocks = port.blocks } = edit;
  if (status === port.status && isDeepStrictEqual(binding, port.binding)) {
    return isDeepStrictEqual(blocks.toSorted(), port.blocks.toSorted()) ? port : { ...port, blocks };
  }
  // OVN serves DHCP itself, so an update completes that block, unless the port is down to migrate.
  const completesDhcp = !(status === 'DOWN' && isMigrating(port));
  return {
    ...port,
    status,
    binding,
    blocks: completesDhcp ? blocks.filter((block) => block !== 'DHCP') : blocks,
    revision_number: port.revision_number + 1,
  };
}
