// What runs on a host, and what its reboot would cut off.
import { fromJsonColumn, isMigrating, rowsWhere, type Thing } from '@ovnkeeper/neutron';
import type { Chassis } from '@ovnkeeper/ovn';
import type { Uuid } from '@ovnkeeper/ovsdb';
import type { Finding } from '../finding.js';
import { chassisFindings, missingChassisFinding } from '../rules/chassis.js';
import { seeGateways } from '../rules/gateways.js';
import { isOnHost } from '../state/hosts.js';
import type { Inspector } from '../state/inspector.js';
import { seePorts, type SeenPort } from '../state/ports.js';
import { equalTo, readRows } from '../state/read-rows.js';
import { counted, label, someOf } from '../words.js';
import type { Section } from './explanation.js';

export const REBOOT_UNSAFE = 'reboot-unsafe';
export const STANDBY_UNHEARD = 'standby-unheard';

/** `unheard` are the chassis that may have crashed since they were last pinged. */
export async function explainHost(
  inspector: Inspector,
  thing: Thing,
  unheard: readonly string[],
): Promise<Section> {
  const host = thing.name || thing.id;
  const { view, hosts, gateways } = await seeGateways(inspector);
  const chassis = hosts.on(host);
  const isHere = (name: string): boolean => chassis.some((one) => one.name === name);
  const isThisHost = (name: unknown): boolean =>
    typeof name === 'string' && isOnHost({ name: thing.id, hostname: host }, name);
  const findings = chassisFindings(hosts, chassis);
  const objection = (
    names: readonly string[],
    message: string,
    advice: string,
    code = REBOOT_UNSAFE,
  ): void => {
    const finding: Finding = {
      code,
      severity: 'warning',
      resource: `host:${host}`,
      message: `${message}: ${someOf(names.toSorted(), 5)}`,
      advice,
    };
    if (names.length > 0) findings.push(finding);
  };

  const served = gateways.filter(({ usable }) => usable.some(isHere));
  const active = served.filter((gateway) => gateway.active.some(isHere));
  const cutOff = served
    .filter(({ usable }) => usable.every(isHere))
    .map(({ router }) => label('router', router.id, router.name));
  objection(
    cutOff,
    `no other live chassis can take over ${counted(cutOff.length, 'router')}`,
    `Bring another chassis back, or see what can move: ovnkeeper gateways drain ${host} --dry-run`,
  );

  const { claimed, ports } = await portsOn(inspector, hosts.uuidsOf(chassis), isThisHost);
  const nameOf = ({ name, state }: SeenPort): string => name || state.id.slice(0, 8);
  const placementOf = await inspector.placement();
  const external = ports.filter(
    ({ state, switchPort }) => switchPort?.type === 'external' && claimed.has(state.id),
  );
  const canTakeOver = (name: string): boolean =>
    !isHere(name) && hosts.controllerOf(name) !== undefined && !hosts.isChassisDead(name);
  const standbysOf = ({ state }: SeenPort): string[] =>
    [...(placementOf(state.id)?.members.keys() ?? [])].filter(canTakeOver);
  const unserved = external.filter((port) => standbysOf(port).length === 0);
  objection(
    unserved.map(nameOf),
    `no other live chassis would answer DHCP for ${counted(unserved.length, 'external port')}`,
    'Bring another chassis back that maps their physnet.',
  );
  const doubtful = [
    ...active.map(({ usable }) => usable.filter((name) => !isHere(name))),
    ...external.map(standbysOf),
  ]
    .filter((standbys) => standbys.every((name) => unheard.includes(name)))
    .flat();
  objection(
    [...new Set(doubtful.map((name) => hosts.hostnameOf(name)))],
    'the chassis that would take over from it have answered no ping lately',
    `Ask them: ovnkeeper explain ${host} --ping`,
    STANDBY_UNHEARD,
  );

  const isBoundHere = ({ state }: SeenPort): boolean => isThisHost(state.binding?.host);
  const guests = ports.filter(({ state }) => !/^(network|trunk):/.test(state.device_owner));
  // The host of an SR-IOV port never claims it.
  const running = guests.filter(
    (port) =>
      (port.switchPort?.type === '' && claimed.has(port.state.id)) ||
      (isBoundHere(port) && port.state.status === 'ACTIVE'),
  );
  objection(
    running.map(nameOf),
    `${counted(running.length, 'port is', 'ports are')} in use on it`,
    'Migrate or stop their instances first.',
  );
  const migrating = guests.filter(({ state }) => isMigrating(state));
  objection(
    migrating.map(nameOf),
    `${counted(migrating.length, 'port is', 'ports are')} migrating to or from it`,
    'Wait for the migrations to end.',
  );

  const others = chassis.flatMap(({ name }) => view.planDrain(name).otherOwners ?? []);
  objection(
    others.map(({ table, name }) => `${table} ${name}`),
    'rows of other owners name it, and their failover is not known',
    'Ask whoever made them.',
  );
  const bound = guests.filter(({ switchPort }) => switchPort?.type === '');
  if (chassis.length === 0 && bound.length > 0)
    findings.push(missingChassisFinding(host, counted(bound.length, 'port is', 'ports are')));

  const facts = [
    ...chassis.map((one) => describeChassis(one, view.isDrained(one.name))),
    ...hosts.agents
      .filter((agent) => isHere(agent.chassisName) && !hosts.isDead(agent))
      .map(
        ({ type, chassisName }) =>
          `its ${type} ${unheard.includes(chassisName) ? 'was alive at the last ping' : 'is alive'}`,
      ),
    `serves ${counted(active.length, 'router')} and ${counted(external.length, 'external port')}, and stands by for ${counted(served.length - active.length, 'router')}`,
  ];
  if (active.length > cutOff.length)
    facts.push('a failover interrupts traffic for a moment; "gateways drain" chooses when');
  return { resource: `host:${host}`, title: `host ${host}`, facts, findings };
}

function describeChassis({ name, isGateway, physnets, zones }: Chassis, isDrained: boolean): string {
  const traits = [
    isGateway && 'a gateway',
    physnets.length > 0 && `maps ${physnets.join(' ')}`,
    zones.length > 0 && `in ${zones.join(' ')}`,
    isDrained && 'drained',
  ];
  return [`chassis ${name}`, ...traits.filter(Boolean)].join(', ');
}

/** The ports that its chassis have claimed, that are bound to it, or that are migrating to it. */
async function portsOn(
  inspector: Inspector,
  chassisUuids: readonly string[],
  isThisHost: (name: unknown) => boolean,
): Promise<{ claimed: Set<string>; ports: SeenPort[] }> {
  const { sources } = inspector;
  const bindings = await readRows(
    await sources.sb(),
    'Port_Binding',
    ['logical_port'],
    equalTo('chassis', chassisUuids as Uuid<'Chassis'>[]),
  );
  const claimed = new Set(bindings.map((binding) => binding.logical_port));
  const table = (await sources.db()).selectFrom('ml2_port_bindings');
  const names = (await table.select('host').distinct().execute()).map((row) => row.host).filter(isThisHost);
  const bound = await rowsWhere(table.select('port_id').where('status', '=', 'ACTIVE'), 'host', names);
  const moving = await table
    .select(['port_id', 'profile'])
    .where('profile', 'like', '%"migrating_to"%')
    .execute();
  const arriving = moving.filter(({ profile }) => isThisHost(fromJsonColumn(profile).migrating_to));
  return {
    claimed,
    ports: await seePorts(sources, [
      ...new Set([...claimed, ...[...bound, ...arriving].map((row) => row.port_id)]),
    ]),
  };
}
