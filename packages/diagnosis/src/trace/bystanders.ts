// Rows that OVN has on a path, and that the path does not rest on: leftovers of Neutron's, and other owners'.
import { ownFields, ownTable, type Extension } from '@ovnkeeper/neutron';
import type { nb, Northbound } from '@ovnkeeper/ovn';
import type { Entry, Observed } from '@ovnkeeper/revision-sync';
import { covers } from '../covers.js';
import { lengthOf } from './packet.js';
import type { Path, Visit } from './path.js';

export interface Bystander extends Pick<Entry, 'table' | 'key' | 'unit'> {
  uuid: string;
  /** Where it is, and what it does, for people. */
  place: { key: string; label: string };
  summary: string;
}

type Found = [table: string, row: { _uuid: string }, summary: string];

const nobodys = {
  key: () => undefined,
  unit: () => undefined,
  placesOfKey: () => [],
  placesOfUnit: () => [],
};

/** Has the model read what only other owners write. */
export const othersRows: Extension = {
  name: 'trace',
  tables: [
    ownTable('Logical_Router_Policy', { ...nobodys, columns: [], reads: ['action', 'match'] }),
    ownTable('Load_Balancer_Group', { ...nobodys, columns: [], reads: ['load_balancer'] }),
  ],
  fields: [
    ownFields('Logical_Switch', { reads: ['load_balancer', 'load_balancer_group'] }),
    ownFields('Logical_Router', { reads: ['load_balancer', 'load_balancer_group'] }),
  ],
};

function rowsOf<Table extends keyof Northbound>(
  observed: Observed,
  table: Table,
  uuids: readonly string[] = [],
): Northbound[Table][] {
  return uuids.flatMap((uuid) => observed.get<Northbound[Table]>(table, uuid)?.row ?? []);
}

/** The row of this name, and its twins. */
function named<Row extends { name: string }>(observed: Observed, { table, key }: Visit['holder']): Row[] {
  return observed.search<Row>(table, nameOf, key, [[['name', '==', key]]]).map(({ row }) => row);
}

const nameOf = ({ name }: { name: string }): string[] => [name];

export function bystandersOf(path: Path, observed: Observed): Bystander[] {
  const found = new Map<string, Bystander>();
  const add = (place: Bystander['place'], [table, { _uuid: uuid }, summary]: Found): void => {
    const { key, unit } = observed.get(table, uuid) ?? {};
    // The plan compares the rows that the path rests on, and takes over one that has lost its marker.
    if ([...path.used].some((row) => row.table === table && row.key === key)) return;
    if (!found.has(uuid)) found.set(uuid, { table, key, unit, uuid, place, summary });
  };
  for (const visit of path.visits) {
    const isRouter = visit.holder.table === 'Logical_Router';
    for (const each of (isRouter ? onRouter : onSwitch)(visit, observed, path)) add(visit.unit, each);
  }
  for (const { port, direction } of path.filterings) {
    const uuid = observed.find('Logical_Switch_Port', port.id)?.row._uuid ?? '';
    for (const { row } of observed.holders<nb.PortGroup>('Port_Group', 'ports', uuid)) {
      const acls = rowsOf(observed, 'ACL', row.acls).filter((acl) => acl.direction === direction);
      for (const acl of acls) if (!observed.get('ACL', acl._uuid)?.unit) add(port, aclOf(acl));
    }
  }
  return [...found.values()];
}

function aclOf(acl: nb.ACL): Found {
  return ['ACL', acl, `${acl.action} ${acl.match}`];
}

function onSwitch(visit: Visit, observed: Observed): Found[] {
  return named<nb.LogicalSwitch>(observed, visit.holder).flatMap((row) => [
    ...rowsOf(observed, 'ACL', row.acls).map(aclOf),
    ...balancers(row, visit, observed),
  ]);
}

function onRouter(visit: Visit, observed: Observed, { used }: Path): Found[] {
  const [router] = named<nb.LogicalRouter>(observed, visit.holder);
  if (!router) return [];
  const { packets, routedBy } = visit;
  const destination = packets.at(-1)?.destination ?? '';
  const couldRoute = (prefix: string): boolean =>
    covers(prefix, destination) && lengthOf(prefix) >= (routedBy ? lengthOf(routedBy) : 0);
  /** An unmarked row that does what Neutron's would is no surprise. */
  const isWanted = (table: string, row: object, columns: string[]): boolean =>
    [...used, ...visit.unit.rows(table)].some(
      (each) =>
        each.table === table &&
        columns.every((column) => Reflect.get(each.row, column) === Reflect.get(row, column)),
    );
  const isAddressed = (address: string): boolean =>
    packets.some((packet) => covers(address, packet.destination));

  return [
    ...rowsOf(observed, 'Logical_Router_Policy', router.policies).map((row): Found => [
      'Logical_Router_Policy',
      row,
      `${row.action} ${row.match}`,
    ]),
    ...rowsOf(observed, 'Logical_Router_Port', router.ports)
      .filter((row) => row.networks.some(couldRoute))
      .map((row): Found => ['Logical_Router_Port', row, row.networks.join(' ')]),
    ...rowsOf(observed, 'Logical_Router_Static_Route', router.static_routes)
      .filter((row) =>
        row.policy === 'src-ip' ? covers(row.ip_prefix, packets[0]?.source ?? '') : couldRoute(row.ip_prefix),
      )
      .filter((row) => !isWanted('Logical_Router_Static_Route', row, ['ip_prefix', 'nexthop']))
      .map((row): Found => ['Logical_Router_Static_Route', row, `${row.ip_prefix} via ${row.nexthop}`]),
    ...rowsOf(observed, 'NAT', router.nat)
      .filter(
        ({ type, external_ip, logical_ip }) =>
          (type !== 'snat' && isAddressed(external_ip)) ||
          (type !== 'dnat' && visit.mayHideSource && covers(logical_ip, packets[0]?.source ?? '')),
      )
      .filter((row) => row.match || !isWanted('NAT', row, ['type', 'logical_ip', 'external_ip']))
      .map((row): Found => ['NAT', row, `${row.type} ${row.external_ip} for ${row.logical_ip}`]),
    ...balancers(router, visit, observed),
  ];
}

/** Those with the packet's destination as a virtual address. */
function balancers(
  holder: Pick<nb.LogicalRouter, 'load_balancer' | 'load_balancer_group'>,
  { packets }: Visit,
  observed: Observed,
): Found[] {
  const grouped = rowsOf(observed, 'Load_Balancer_Group', holder.load_balancer_group).flatMap(
    (group) => group.load_balancer,
  );
  const fronts = packets.flatMap(({ destination, destinationPort }) => [
    destination,
    `${destination.includes(':') ? `[${destination}]` : destination}:${destinationPort}`,
  ]);
  return rowsOf(observed, 'Load_Balancer', [...holder.load_balancer, ...grouped]).flatMap((row): Found[] => {
    const front = fronts.find((each) => row.vips[each] !== undefined);
    return front ? [['Load_Balancer', row, `${front} to ${row.vips[front]}`]] : [];
  });
}
