import { withExternalIds, writeAsSeen, type nb } from '@ovnkeeper/ovn';
import { backoffMs, pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import {
  aclPriority,
  addRouterAttributes,
  addRouterProviders,
  DROP_GROUP,
  externalId,
  setRoutersDistributed,
  type Release,
} from '@ovnkeeper/neutron';
import { did } from '@ovnkeeper/runtime';
import { withParentHost } from '../../ports/parent-host.js';
import { journaled } from '../../shared/journaled.js';
import { logResults } from './log-results.js';
import { taskFilter } from './task-filter.js';
import type { WholeAudits } from './whole-audits.js';

/** The tasks that no part of a plan stands for, in the order in which they run. */
export const directTasks: Readonly<Record<string, (turn: Turn, release: Release) => Promise<void>>> = {
  async create_router_extra_attributes_registers(turn) {
    const routers = await addRouterAttributes(turn.db);
    if (routers > 0) did(turn, { routers }, "add routers' extra attributes");
  },
  async add_provider_resource_association_to_routers(turn) {
    const routers = await addRouterProviders(turn.db);
    if (routers > 0) did(turn, { routers }, "record OVN as routers' provider");
  },
  async update_router_distributed_flag(turn) {
    const distributed = turn.settings.ovn.enable_distributed_floating_ip;
    if (await setRoutersDistributed(turn.db, distributed))
      did(turn, { distributed }, "set the routers' distributed flag");
  },
  remove_gw_ext_ids_from_logical_router: removeGatewayKeys,
  update_virtual_port_parent_hostname: moveVirtualPortHosts,
  update_neutron_pg_drop_priority: lowerDropGroup,
};

/** Brings about what the running release's one-shot tasks do, and keeps trying the resources that it could not write. */
export async function runTasks(
  turn: Turn,
  release: Release,
  wholeAudits: WholeAudits,
  onTry: () => void,
): Promise<void> {
  const { sync, signal, lock, logger } = turn;
  // Asked at once, so that the audit with which a turn begins serves.
  const [differing] = await Promise.all([wholeAudits.differing(signal), runDirectTasks(turn, release)]);
  if (differing.length === 0) return;

  const audit = await sync.plan(differing, { signal });
  const filter = taskFilter(turn, release, audit);
  let units = audit.units
    .filter(({ unit, changes }) => changes.some((change) => filter(change, unit)))
    .map(({ unit }) => unit);

  for (let tries = 0; units.length > 0; tries++) {
    if (tries > 0) await pause(backoffMs(tries), signal);
    onTry();
    const plan = await sync.plan(units, { filter, signal });
    const results = (
      await journaled(turn, (journal) => sync.repair(plan, { wait: true, lock, signal, journal }))
    ).units;
    logResults(logger, results, 'a maintenance task');
    units = results
      .filter(({ outcome }) => outcome !== 'applied' && outcome !== 'blocked')
      .map(({ unit }) => unit);
  }
}

async function runDirectTasks(turn: Turn, release: Release): Promise<void> {
  for (const [name, task] of Object.entries(directTasks))
    if (release.tasks.includes(name)) await task(turn, release);
}

/** Nothing keeps these keys up to date any longer. */
function removeGatewayKeys(turn: Turn): Promise<void> {
  const keys = { [externalId.gatewayPortId]: undefined, [externalId.gatewayNetworkId]: undefined };
  return writeAsSeen(turn, 'Logical_Router', () =>
    turn.nb.rows('Logical_Router').flatMap((row) => withExternalIds(row, keys)),
  );
}

/** Earlier releases recorded the parent's host as the port's own. */
async function moveVirtualPortHosts(turn: Turn, { traits }: Release): Promise<void> {
  const outdated = (): nb.LogicalSwitchPort[] =>
    turn.nb
      .rows('Logical_Switch_Port')
      .filter((row) => row.type === 'virtual' && row.external_ids[externalId.hostId]);
  // Where both keys are set, the parent's is the newer.
  const hostOf = ({ external_ids: ids }: nb.LogicalSwitchPort): string =>
    ids[externalId.parentHostname] || ids[externalId.hostId] || '';
  const hosts = new Map(outdated().map((row) => [row.name, hostOf(row)]));
  await turn.ports.edit([...hosts.keys()], (port) => withParentHost(port, hosts.get(port.id) ?? '', traits));
  await writeAsSeen(turn, 'Logical_Switch_Port', () =>
    outdated().flatMap((row) =>
      withExternalIds(row, { [externalId.parentHostname]: hostOf(row), [externalId.hostId]: undefined }),
    ),
  );
}

/** The rows are changed in place: up to 2026.1, drops are logged by their log columns. */
function lowerDropGroup(turn: Turn): Promise<void> {
  const { nb } = turn;
  return writeAsSeen(turn, 'ACL', () => {
    const group = nb.rows('Port_Group').find(({ name }) => name === DROP_GROUP);
    const drops = (group?.acls ?? [])
      .flatMap((uuid) => nb.get('ACL', uuid) ?? [])
      .filter(({ action }) => action === 'drop');
    return drops
      .filter(
        ({ priority, match }) =>
          priority === aclPriority.loggedDrop &&
          !drops.some((other) => other.match === match && other.priority === aclPriority.drop),
      )
      .map((seen) => ({ seen, values: { priority: aclPriority.drop } }));
  });
}
