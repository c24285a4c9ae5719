// What SQL says of a resource, and of all that it depends on.
import {
  deviceOwner,
  disablesDhcp,
  isMetadataPort,
  routerIdsOfPorts,
  rowsWhere,
  unitKey,
  type Database,
  type Settings,
  type Thing,
} from '@ovnkeeper/neutron';
import type { UnitKey } from '@ovnkeeper/revision-sync';
import { counted, label, someOf } from '../words.js';
import type { Section } from './explanation.js';

export type Kind = Exclude<Thing['kind'], 'host' | 'chassis'>;
type Reference = readonly [kind: Kind, id: string | null];

export interface Part extends Section {
  kind: Kind;
  id: string;
  /** Whose rows in OVN it stands for. */
  units: UnitKey[];
  /** Its addresses on an external network. */
  addresses: string[];
  /** For a port. */
  mac?: string | undefined;
  /** For a port: the versions of IP for which its options turn DHCP off. */
  dhcpOff: number[];
}

interface Described extends Partial<Pick<Part, 'units' | 'addresses' | 'mac' | 'dhcpOff' | 'findings'>> {
  name: string | null;
  facts: string[];
  needs?: Reference[];
  /** Shown only beside the thing that was asked about, or the whole cloud would follow. */
  beside?: () => Promise<Reference[]>;
}

type Describe = (
  id: string,
  db: Database,
  context: { settings: Settings; isSubject: boolean },
) => Promise<Described | undefined>;

/** The subjects first, then breadth first. */
export async function gather(
  db: Database,
  settings: Settings,
  subjects: readonly Reference[],
): Promise<Part[]> {
  const parts = new Map<string, Part>();
  const queue = [...subjects];
  for (const [at, [kind, id]] of queue.entries()) {
    if (id === null || parts.has(`${kind}:${id}`)) continue;
    const [resource, isSubject] = [unitKey(kind, id), at < subjects.length];
    const found = await describers[kind](id, db, { settings, isSubject });
    if (!found) continue;
    const {
      name,
      facts,
      units = [],
      addresses = [],
      dhcpOff = [],
      findings = [],
      needs = [],
      beside,
    } = found;
    parts.set(resource, {
      kind,
      id,
      resource,
      title: label(kind, id, name),
      facts,
      findings,
      units: [resource, ...units],
      addresses,
      mac: found.mac,
      dhcpOff,
    });
    queue.push(...needs, ...((isSubject && (await beside?.())) || []));
  }
  return [...parts.values()];
}

const references = (kind: Kind, ids: readonly (string | null)[]): Reference[] => ids.map((id) => [kind, id]);

async function routersOn(
  db: Database,
  column: 'subnet_id' | 'network_id',
  ids: readonly string[],
): Promise<Reference[]> {
  const query = db
    .selectFrom('routerports')
    .innerJoin('ipallocations', 'ipallocations.port_id', 'routerports.port_id')
    .select('router_id')
    .where('port_type', '!=', deviceOwner.routerGateway);
  return references(
    'router',
    (await rowsWhere(query, column, ids)).map((row) => row.router_id),
  );
}

const port: Describe = async (id, db) => {
  const [row] = await rowsWhere(db.selectFrom('ports').selectAll(), 'id', [id]);
  if (!row) return undefined;
  const ips = await rowsWhere(db.selectFrom('ipallocations').select(['ip_address', 'subnet_id']), 'port_id', [
    id,
  ]);
  const groups = await rowsWhere(
    db.selectFrom('securitygroupportbindings').select('security_group_id'),
    'port_id',
    [id],
  );
  const options = await rowsWhere(
    db
      .selectFrom('extradhcpopts')
      .select(['opt_name as name', 'opt_value as value', 'ip_version as ipVersion']),
    'port_id',
    [id],
  );
  const parents = await rowsWhere(
    db.selectFrom('subports').innerJoin('trunks', 'trunks.id', 'trunk_id').select('trunks.port_id'),
    'subports.port_id',
    [id],
  );
  const subnetIds = ips.map((ip) => ip.subnet_id);
  return {
    name: row.name,
    facts: [
      [row.status, row.mac_address, ...ips.map((ip) => ip.ip_address).sort()].join(', '),
      ...(row.device_owner ? [`belongs to ${row.device_owner} ${row.device_id}`.trimEnd()] : []),
    ],
    // The default drop is a row of the global unit.
    units: ['global'],
    mac: row.mac_address,
    dhcpOff: options.filter(disablesDhcp).map(({ ipVersion }) => ipVersion),
    needs: [
      ...references(
        'port',
        parents.map((parent) => parent.port_id),
      ),
      ['network', row.network_id],
      ...references('subnet', subnetIds),
      ...references(
        'securityGroup',
        groups.map((group) => group.security_group_id),
      ),
    ],
    async beside() {
      const floating = await rowsWhere(db.selectFrom('floatingips').select('id'), 'fixed_port_id', [id]);
      const forwarded = await rowsWhere(
        db.selectFrom('portforwardings').select('floatingip_id as id'),
        'internal_neutron_port_id',
        [id],
      );
      return [
        ...references('router', await routerIdsOfPorts(db, [id])),
        ...(await routersOn(db, 'subnet_id', subnetIds)),
        ...references(
          'floatingIp',
          [...floating, ...forwarded].map((each) => each.id),
        ),
      ];
    },
  };
};

const floatingIp: Describe = async (id, db) => {
  const [row] = await rowsWhere(db.selectFrom('floatingips').selectAll(), 'id', [id]);
  if (!row) return undefined;
  const forwardings = await rowsWhere(db.selectFrom('portforwardings').selectAll(), 'floatingip_id', [id]);
  const targets = forwardings.map(
    (each) =>
      `${each.protocol}/${each.external_port_start} to ${each.internal_ip_address}:${each.internal_port_start}`,
  );
  const use = row.fixed_ip_address
    ? `leads to ${row.fixed_ip_address}`
    : targets.length > 0
      ? `forwards ${someOf(targets)}`
      : 'is associated with no port';
  return {
    name: row.floating_ip_address,
    facts: [`${row.status}, ${use}`],
    addresses: [row.floating_ip_address],
    needs: [
      ['router', row.router_id],
      ...references('port', [row.fixed_port_id, ...forwardings.map((each) => each.internal_neutron_port_id)]),
      ['network', row.floating_network_id],
    ],
  };
};

const router: Describe = async (id, db) => {
  const [row] = await rowsWhere(db.selectFrom('routers').selectAll(), 'id', [id]);
  if (!row) return undefined;
  const query = db
    .selectFrom('routerports')
    .innerJoin('ports', 'ports.id', 'routerports.port_id')
    .innerJoin('networks', 'networks.id', 'ports.network_id')
    .leftJoin('ipallocations', 'ipallocations.port_id', 'ports.id')
    .select(['ports.id', 'port_type', 'ports.network_id', 'networks.name', 'ip_address'])
    .orderBy('networks.name');
  const links = await rowsWhere(query, 'router_id', [id]);
  const gateways = links.filter(({ port_type }) => port_type === deviceOwner.routerGateway);
  const namesOf = (some: typeof links): string =>
    someOf([...new Set(some.map((link) => link.name || link.network_id.slice(0, 8)))]);
  const inside = namesOf(links.filter((link) => !gateways.includes(link))) || 'no network';
  const outside =
    gateways.length > 0
      ? `its gateway is on ${namesOf(gateways)}, ${row.enable_snat ? 'with' : 'without'} SNAT`
      : 'it has no gateway';
  return {
    name: row.name,
    facts: [`joins ${inside}; ${outside}`],
    findings: row.admin_state_up
      ? []
      : [
          {
            code: 'router-disabled',
            severity: 'critical',
            resource: unitKey('router', id),
            message: `${label('router', id, row.name)} is administratively down`,
            advice: `Its owner can enable it: openstack router set --enable ${id}`,
          },
        ],
    units: links.map((link) => unitKey('port', link.id)),
    addresses: gateways.flatMap((link) => link.ip_address ?? []),
    needs: references(
      'network',
      gateways.map((link) => link.network_id),
    ),
    beside: async () =>
      references(
        'network',
        links.map((link) => link.network_id),
      ),
  };
};

const network: Describe = async (id, db, { settings }) => {
  const [row] = await rowsWhere(db.selectFrom('networks').select(['name', 'mtu']), 'id', [id]);
  if (!row) return undefined;
  const segments = await rowsWhere(
    db.selectFrom('networksegments').selectAll().orderBy('segment_index'),
    'network_id',
    [id],
  );
  const own = db
    .selectFrom('ports')
    .select(['id', 'device_owner as deviceOwner', 'device_id as deviceId'])
    .where('device_owner', '=', deviceOwner.distributed);
  const metadataPorts = (await rowsWhere(own, 'network_id', [id])).filter(isMetadataPort);
  const switchIds = [
    id,
    ...(settings.ovn.logical_switch_per_vlan_segment ? segments.map((segment) => segment.id) : []),
  ];
  const kinds = segments.map((each) =>
    [each.network_type, each.segmentation_id, each.physical_network && `on ${each.physical_network}`]
      .filter(Boolean)
      .join(' '),
  );
  return {
    name: row.name,
    facts: [`${someOf(kinds)}, MTU ${row.mtu}`],
    units: [
      ...switchIds.flatMap((each) => [unitKey('network', each), unitKey('dns', each)]),
      ...metadataPorts.map((each) => unitKey('port', each.id)),
    ],
    async beside() {
      const subnets = await rowsWhere(db.selectFrom('subnets').select('id'), 'network_id', [id]);
      return [
        ...references(
          'subnet',
          subnets.map((each) => each.id),
        ),
        ...(await routersOn(db, 'network_id', [id])),
      ];
    },
  };
};

const subnet: Describe = async (id, db) => {
  const [row] = await rowsWhere(db.selectFrom('subnets').selectAll(), 'id', [id]);
  if (!row) return undefined;
  const dhcp = row.enable_dhcp ? (row.ipv6_address_mode ?? 'DHCP') : 'DHCP is off, so its ports get no lease';
  return {
    name: row.name,
    facts: [`${row.cidr}, ${row.gateway_ip ? `gateway ${row.gateway_ip}` : 'no gateway'}, ${dhcp}`],
    needs: [['network', row.network_id]],
    beside: () => routersOn(db, 'subnet_id', [id]),
  };
};

const securityGroup: Describe = async (id, db, { isSubject }) => {
  const [row] = await rowsWhere(db.selectFrom('securitygroups').select(['name', 'stateful']), 'id', [id]);
  if (!row) return undefined;
  const rules = await rowsWhere(
    db.selectFrom('securitygrouprules').select(['direction', 'remote_group_id', 'remote_address_group_id']),
    'security_group_id',
    [id],
  );
  // A membership is a difference of the member's.
  const members = await rowsWhere(
    db.selectFrom('securitygroupportbindings').select('port_id'),
    'security_group_id',
    isSubject ? [id] : [],
  );
  const ingress = rules.filter(({ direction }) => direction === 'ingress').length;
  const size = `${counted(ingress, 'ingress rule')}, ${counted(rules.length - ingress, 'egress rule')}`;
  return {
    name: row.name,
    facts: [
      [size, row.stateful ? [] : 'stateless', isSubject ? counted(members.length, 'port') : []]
        .flat()
        .join(', '),
    ],
    units: members.map((member) => unitKey('port', member.port_id)),
    needs: references(
      'addressGroup',
      rules.map((rule) => rule.remote_address_group_id),
    ),
    beside: async () =>
      references(
        'securityGroup',
        rules.map((rule) => rule.remote_group_id),
      ),
  };
};

const addressGroup: Describe = async (id, db) => {
  const [row] = await rowsWhere(db.selectFrom('address_groups').select('name'), 'id', [id]);
  const addresses = await rowsWhere(
    db.selectFrom('address_associations').select('address'),
    'address_group_id',
    [id],
  );
  return row && { name: row.name, facts: [someOf(addresses.map(({ address }) => address)) || 'empty'] };
};

const describers: Record<Kind, Describe> = {
  port,
  floatingIp,
  router,
  network,
  subnet,
  securityGroup,
  addressGroup,
};
