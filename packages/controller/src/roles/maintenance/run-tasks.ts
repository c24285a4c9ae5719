import { backoffMs, pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import { externalId, setRoutersDistributed } from '@ovnkeeper/neutron';
import { did } from '../../did.js';
import { withParentHost } from '../../ports/parent-host.js';
import { logResults } from './log-results.js';
import { taskFilter } from './task-filter.js';

/** Brings about what upstream's one-shot tasks do, and keeps trying the resources that it could not write. */
export async function runTasks(turn: Turn): Promise<void> {
  const { sync, sb, signal, lock, logger } = turn;
  const distributed = turn.settings.ovn.enable_distributed_floating_ip;
  if (await setRoutersDistributed(turn.db, distributed))
    did(turn, { distributed }, "set the routers' distributed flag");
  await moveVirtualPortHosts(turn);

  // Gateways are placed on the chassis that this replica has.
  await sb.whenReady({ signal });
  const audit = await sync.plan('all', { signal });
  const filter = taskFilter(turn, audit);
  let units = audit.units
    .filter(({ unit, changes }) => changes.some((change) => filter(change, unit)))
    .map(({ unit }) => unit);

  for (let tries = 0; units.length > 0; tries++) {
    if (tries > 0) await pause(backoffMs(tries), signal);
    const plan = await sync.plan(units, { filter, signal });
    const results = (await sync.repair(plan, { wait: true, lock, signal })).units;
    logResults(logger, results, 'a maintenance task');
    units = results
      .filter(({ outcome }) => outcome !== 'applied' && outcome !== 'blocked')
      .map(({ unit }) => unit);
  }
}

/** update_virtual_port_parent_hostname. Earlier releases recorded the parent's host as the port's own. */
async function moveVirtualPortHosts(turn: Turn): Promise<void> {
  const rows = turn.nb
    .rows('Logical_Switch_Port')
    .filter((row) => row.type === 'virtual' && row.external_ids[externalId.hostId]);
  if (rows.length === 0) return;
  // Where both keys are set, the parent's is the newer.
  const hosts = new Map(
    rows.map(({ name, external_ids: ids }) => [
      name,
      ids[externalId.parentHostname] || ids[externalId.hostId] || '',
    ]),
  );
  await turn.ports.edit([...hosts.keys()], (port) => withParentHost(port, hosts.get(port.id) ?? ''));

  const transaction = turn.nb.client.transaction();
  if (turn.lock) transaction.assertLock(turn.lock);
  for (const { _uuid, name } of rows) {
    const keys = { [externalId.parentHostname]: hosts.get(name), [externalId.hostId]: undefined };
    transaction.setKeys('Logical_Switch_Port', _uuid, 'external_ids', keys);
  }
  await transaction.commit({ signal: turn.signal });
}
