import { isDeepStrictEqual } from 'node:util';
import type { nb } from '@ovnkeeper/ovn';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { requestedHost } from '../resources/active-binding.js';
import { isMigrating, readPorts, type PortState } from '../resources/port-state.js';
import type { PortEdit } from '../resources/port-status.js';
import { stampOn } from '../resources/stamps.js';
import { lockResources, raiseRevisions, revise } from './revise.js';
import { writePortChanges } from './write-ports.js';

/** May be called more than once for a port, the last time with its row locked. */
export type DecidePort = (port: PortState) => PortEdit | undefined;

export interface PortChange {
  readonly before: PortState;
  readonly after: PortState;
  readonly announce: PortEdit['announce'];
  /** The change was written, but the revision was not raised, because OVN is ahead of SQL. */
  readonly revisionHeld?: boolean;
}

export interface EditOptions {
  /** Every port is likely to change, so its row is locked without a first look. */
  likely?: boolean | undefined;
  /**
   * The port's row in OVN. With it, a port whose row is newer than SQL keeps its revision, so that an old copy
   * of the database stays recognisable; and of two ACTIVE bindings, the one that OVN follows counts.
   */
  switchPortOf?: (id: string) => Pick<nb.LogicalSwitchPort, 'external_ids' | 'options'> | undefined;
  /** Says which of the ports that are about to change keep their revision too: rows may be newer without showing it. */
  mayBeNewer?: (ids: readonly string[]) => Promise<readonly string[]>;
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
  { likely, switchPortOf, mayBeNewer, beforeCommit }: EditOptions = {},
): Promise<PortChange[]> {
  const look = async (sql: Database, some: readonly string[]): Promise<PortChange[]> =>
    changesOf(await readPorts(sql, some, (id) => requestedHost(switchPortOf?.(id))), decide);
  // Most looks find nothing to do, and those take no lock.
  const needed = likely ? ids : (await look(db, ids)).map(({ before }) => before.id);
  if (needed.length === 0) return [];
  const inDoubt = new Set(await mayBeNewer?.(needed));

  return inTransaction(db, async (transaction) => {
    await lockResources(transaction, 'ports', needed);
    const decisions = await look(transaction, needed);
    await writePortChanges(transaction, decisions);
    const revised = decisions.filter(({ before, after }) => after.revision_number > before.revision_number);
    const held = await revise(
      transaction,
      revised.map(({ before }) => before),
      (id) => (inDoubt.has(id) ? Infinity : stampOn(switchPortOf?.(id))),
    );
    const twice = revised.filter(
      ({ before, after }) => after.revision_number > before.revision_number + 1 && !held.has(after.id),
    );
    await raiseRevisions(
      transaction,
      twice.map(({ after }) => after.standard_attr_id),
    );
    const changes = decisions.map((change) =>
      held.has(change.after.id) ? withRevisionHeld(change) : change,
    );
    await beforeCommit?.(transaction, changes);
    return changes;
  });
}

function withRevisionHeld({ before, after, announce }: PortChange): PortChange {
  return {
    before,
    after: { ...after, revision_number: before.revision_number },
    announce,
    revisionHeld: true,
  };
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
  // OVN serves DHCP itself, so an update completes that block (`_notify_dhcp_updated`), unless the port is down to migrate.
  const completesDhcp = !(status === 'DOWN' && isMigrating(port));
  return {
    ...port,
    status,
    binding,
    blocks: completesDhcp ? blocks.filter((block) => block !== 'DHCP') : blocks,
    revision_number: port.revision_number + (edit.countsTwice ? 2 : 1),
  };
}
