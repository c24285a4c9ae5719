import { externalId, unitKey } from '@ovnkeeper/neutron';
import {
  MassDeletionError,
  refuseMassDeletion,
  withoutDeletions,
  type ChangeFilter,
  type Plan,
  type UnitKey,
} from '@ovnkeeper/revision-sync';
import type { Turn } from '../context.js';
import { withParentHost } from '../events/virtual-ports.js';
import { logResults } from './log-results.js';
import { tasks } from './tasks.js';

/** Brings about what upstream's one-shot tasks do. Throws if one should be tried again. */
export async function runTasks(turn: Turn): Promise<void> {
  await mirrorDistributedFlag(turn);
  await moveVirtualPortHosts(turn);

  const { sync, signal, lock, logger } = turn;
  const audit = await sync.plan('all', { signal });
  const filter = taskFilter(turn, audit);
  const units = audit.units.filter(({ unit, changes }) => changes.some((change) => filter(change, unit)));
  if (units.length === 0) return;

  const plan = await sync.plan(
    units.map(({ unit }) => unit),
    { filter, signal },
  );
  const results = (await sync.repair(plan, { wait: true, lock, signal })).units;
  logResults(logger, results, 'a maintenance task');
  const raced = results.find(({ outcome }) => outcome === 'conflict' || outcome === 'deferred');
  if (raced) throw new Error(`a maintenance task could not write ${raced.unit}: ${raced.reason}`);
}

function taskFilter({ settings, nb, logger }: Turn, audit: Plan): ChangeFilter {
  const changesOf = new Map(audit.units.map(({ unit, changes }) => [unit, changes]));
  const bareMetal = new Set(
    nb
      .rows('Logical_Switch_Port')
      .filter((row) => row.external_ids[externalId.vnicType] === 'baremetal')
      .map((row) => unitKey('port', row.name)),
  );
  const isBareMetal = (unit: UnitKey): boolean => bareMetal.has(unit);
  const isTask: ChangeFilter = (change, unit) => {
    const circumstances = { settings, unit, siblings: changesOf.get(unit) ?? [], isBareMetal };
    return Object.values(tasks).some((task) => task(change, circumstances));
  };

  // The tasks' share of a wrong database's deletions is too small to trip the brake by itself.
  try {
    refuseMassDeletion(audit);
    return isTask;
  } catch (error) {
    if (!(error instanceof MassDeletionError)) throw error;
    logger.error({ reason: error.message }, 'the maintenance tasks delete nothing');
    return (change, unit) => withoutDeletions(change, unit) && isTask(change, unit);
  }
}

/** update_router_distributed_flag. The column only tells API users; nothing in OVN follows from it. */
async function mirrorDistributedFlag({ db, settings }: Turn): Promise<void> {
  const distributed = settings.ovn.enable_distributed_floating_ip ? 1 : 0;
  const wrong = db
    .selectFrom('router_extra_attributes')
    .select('router_id')
    .where('distributed', '!=', distributed);
  if (!(await wrong.limit(1).executeTakeFirst())) return;
  await db
    .updateTable('router_extra_attributes')
    .set({ distributed })
    .where('distributed', '!=', distributed)
    .execute();
}

/** update_virtual_port_parent_hostname. Earlier releases recorded the parent's host as the port's own. */
async function moveVirtualPortHosts(turn: Turn): Promise<void> {
  const rows = turn.nb
    .rows('Logical_Switch_Port')
    .filter((row) => row.type === 'virtual' && row.external_ids[externalId.hostId]);
  if (rows.length === 0) return;
  const hosts = new Map(rows.map((row) => [row.name, row.external_ids[externalId.hostId] ?? '']));
  await turn.ports.edit([...hosts.keys()], (port) => withParentHost(port, hosts.get(port.id) ?? ''));

  const transaction = turn.nb.client.transaction();
  if (turn.lock) transaction.assertLock(turn.lock);
  for (const { _uuid, name } of rows) {
    const keys = { [externalId.parentHostname]: hosts.get(name), [externalId.hostId]: undefined };
    transaction.setKeys('Logical_Switch_Port', _uuid, 'external_ids', keys);
  }
  await transaction.commit({ signal: turn.signal });
}
