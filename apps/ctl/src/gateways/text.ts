import type { GatewayLoad, GatewayView, GroupChange, RouterGateway } from '@ovnkeeper/neutron';
import { terminalSafe } from '@ovnkeeper/service';
import { bar, table } from '../table.js';

const BAR_WIDTH = 16;
const TAKEOVERS_SHOWN = 3;

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

export function loadText({ chassis, unhosted, drainedAndAway }: GatewayLoad, view: GatewayView): string {
  const hosts = chassis.toSorted((left, right) =>
    left.hostname.localeCompare(right.hostname, 'en', { numeric: true }),
  );
  const sections =
    hosts.length > 0 ? [rankTable(hosts), failureTable(hosts)] : ['There is no gateway chassis.'];
  const away = drainedAndAway.map((name) =>
    view.hostnameOf(name) ? `${name} (${hostOf(name, view)})` : name,
  );
  if (away.length > 0) sections.push(terminalSafe(`Drained, and not a gateway now: ${away.join(', ')}`));
  if (unhosted.length > 0) {
    const rows = unhosted.map(({ id, name, port, reason }) => [
      name || id,
      port ? `${reason} (port ${port})` : reason,
    ]);
    sections.push(table(['UNHOSTED ROUTER', 'WHY'], rows));
  }
  return sections.join('\n\n');
}

type Host = GatewayLoad['chassis'][number];

const primariesOf = (host: Host): number => host.ranks[0] ?? 0;
const labelOf = (host: Host): string => host.hostname || host.name;

export function troubleOf({ dead, drained }: Host): string {
  return [dead && 'dead', drained && 'drained'].filter(Boolean).join(', ');
}

function rankTable(hosts: readonly Host[]): string {
  const most = Math.max(1, ...hosts.map(primariesOf));
  return table(
    ['HOST', 'ZONES', 'PRIMARY', '', '2ND', '3RD', '4TH', '5TH', ''],
    hosts.map((host) => [
      labelOf(host),
      host.zones.join(',') || '-',
      primariesOf(host),
      bar(primariesOf(host), most, BAR_WIDTH),
      ...host.ranks.slice(1),
      troubleOf(host),
    ]),
  );
}

function failureTable(hosts: readonly Host[]): string {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  const rows = hosts
    .filter(({ dead }) => !dead)
    .map((failed) => {
      const takers = failed.takeovers.map(
        ({ chassis, gateways }) => `${labelOf(byName.get(chassis) ?? failed)} +${gateways}`,
      );
      const more = takers.length > TAKEOVERS_SHOWN ? [`${takers.length - TAKEOVERS_SHOWN} more`] : [];
      return [
        labelOf(failed),
        failed.stranded,
        failed.busiestSurvivor,
        [...takers.slice(0, TAKEOVERS_SHOWN), ...more].join(', ') || '-',
      ];
    });
  return table(['IF IT FAILS', 'CUT OFF', 'BUSIEST', 'ITS ROUTERS GO TO'], rows);
}

export function routerText(router: RouterGateway, view: GatewayView): string {
  const gateways = [router, ...(router.others ?? [])].map((each) => gatewayText(each, view));
  return `${terminalSafe(`Router      ${router.name} (${router.id})`)}\n${gateways.join('\n\n')}`;
}

function gatewayText(router: RouterGateway, view: GatewayView): string {
  const facts = [
    ...(router.port ? [`Gateway     ${router.port}`] : []),
    `Physnets    ${router.pinned ? 'none: the external network is tunnelled, so the router is pinned' : router.physnets.join(', ') || '-'}`,
    `Zone hints  ${router.zoneHints.join(', ') || '-'}`,
    `Candidates  ${
      router.candidates
        .map((name) => hostOf(name, view))
        .sort()
        .join(', ') || '-'
    }`,
    ...router.warnings.map((warning) => `Warning     ${warning}`),
  ];
  const rows = router.members.map(({ priority, hostname, zones, active, state, chassis }) => {
    const notes = [active ? 'active' : '', state === 'eligible' ? '' : state].filter(Boolean);
    return [priority, hostname ?? '-', zones.join(',') || '-', notes.join(', ') || 'standby', chassis];
  });
  const members = rows.length > 0 ? table(['PRIORITY', 'HOST', 'ZONES', 'STATE', 'CHASSIS'], rows) : '';
  return `${facts.map(terminalSafe).join('\n')}\n\n${members}`;
}

export function movesText(changes: readonly GroupChange[], view: GatewayView): string {
  if (changes.length === 0) return 'No group needs to change.';
  const list = (members: GroupChange['from']): string =>
    [...members].map(([name, priority]) => `${hostOf(name, view)}=${priority}`).join(' ') || '-';
  const primaries = changes.filter((change) => change.movesPrimary);
  const lines = [...primaries, ...changes.filter((change) => !change.movesPrimary)].flatMap((change) => [
    `${change.unit} (${change.name})${change.port ? `, gateway ${change.port}` : ''}: ${change.movesPrimary ? 'new primary' : 'standbys only'}`,
    `  from ${list(change.from)}`,
    `  to   ${list(change.to)}`,
  ]);
  const summary = `${count(changes.length, 'group')} to change, ${primaries.length} with a new primary (a short interruption each).`;
  return [...lines.map(terminalSafe), '', summary].join('\n');
}

export function hostOf(chassis: string, view: GatewayView): string {
  return view.hostnameOf(chassis) || chassis;
}
