// What Neutron means OVN to hold: the rows that a rebuild would write, projected from SQL as the path needs them.
import {
  deviceOwner,
  externalId,
  idInName,
  idOfOvnName,
  rowsWhere,
  splitUnitKey,
  unitKey,
  type Database,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Choice, Desired, DesiredRow, Model, Observed, UnitKey } from '@ovnkeeper/revision-sync';
import { covers } from '../covers.js';

/** A desired row, with each choice settled. A column that is wanted empty may be absent. */
export interface Wanted<Row = unknown> extends Pick<DesiredRow, 'table' | 'key' | 'parent' | 'memberOf'> {
  unit: UnitKey;
  row: Partial<Row>;
}

export interface Unit {
  key: UnitKey;
  id: string;
  /** For people: its name, or the start of its id. */
  label: string;
  needs: readonly UnitKey[];
  rows<Row>(table?: string): Wanted<Row>[];
}

export interface Port extends Unit {
  /** Undefined if it is on no switch. */
  switchPort: Wanted<nb.LogicalSwitchPort> | undefined;
  groups: ReadonlySet<string>;
}

export interface FixedAddress {
  address: string;
  subnetId: string;
  networkId: string;
  cidr: string;
  gateway: string | null;
}

/** SQL holds something that no rows can be made from. */
export class UnreadableUnitError extends Error {
  readonly unit: UnitKey;

  constructor(unit: UnitKey, cause: unknown) {
    super((cause as Error).message, { cause });
    this.unit = unit;
  }
}

const MOST_EXPECTED_ROUTER_PORTS = 4;

export class Intent {
  readonly #db: Database;
  readonly #model: Model;
  readonly #nothing: Observed;
  readonly #units = new Map<UnitKey, Unit | UnreadableUnitError>();
  readonly #setMembers = new Map<string, Promise<SetAnswer>>();

  /** `nothing` is an empty northbound database, so that no drift colours the intent. */
  constructor(db: Database, model: Model, nothing: Observed) {
    this.#db = db;
    this.#model = model;
    this.#nothing = nothing;
  }

  /** Reads at once what a way between these ports is likely to meet. Each later read is a snapshot of its own. */
  async expect(portIds: readonly string[]): Promise<void> {
    const ports = await rowsWhere(this.#db.selectFrom('ports').select('network_id'), 'id', portIds);
    const networkIds = [...new Set(ports.map((port) => port.network_id))];
    const groups = await rowsWhere(
      this.#db.selectFrom('securitygroupportbindings').select('security_group_id'),
      'port_id',
      portIds,
    );
    const interfaces = this.#db
      .selectFrom('routerports')
      .innerJoin('ports', 'ports.id', 'port_id')
      .select(['router_id', 'port_id'])
      .where('port_type', '<>', deviceOwner.routerGateway)
      .limit(MOST_EXPECTED_ROUTER_PORTS);
    const links = await rowsWhere(interfaces, 'network_id', networkIds);
    await this.#load([
      'global',
      ...[...portIds, ...links.map((link) => link.port_id)].map((id) => unitKey('port', id)),
      ...networkIds.map((id) => unitKey('network', id)),
      ...groups.map((group) => unitKey('securityGroup', group.security_group_id)),
      ...links.map((link) => unitKey('router', link.router_id)),
    ]);
  }

  async #load(keys: readonly UnitKey[]): Promise<void> {
    const lacking = [...new Set(keys)].filter((key) => !this.#units.has(key));
    const snapshot = lacking.length > 0 ? await this.#model.load(lacking, this.#nothing) : undefined;
    for (const key of lacking) {
      try {
        if (snapshot) this.#units.set(key, unitOf(key, snapshot.project(key)));
      } catch (error) {
        this.#units.set(key, new UnreadableUnitError(key, error));
      }
    }
  }

  async units(keys: readonly UnitKey[]): Promise<Unit[]> {
    await this.#load(keys);
    return keys.map((key) => {
      const unit = this.#units.get(key) as Unit | UnreadableUnitError;
      if (unit instanceof UnreadableUnitError) throw unit;
      return unit;
    });
  }

  async unit(key: UnitKey): Promise<Unit> {
    return (await this.units([key]))[0] as Unit;
  }

  async port(id: string): Promise<Port> {
    const unit = await this.unit(unitKey('port', id));
    const [switchPort] = unit.rows<nb.LogicalSwitchPort>('Logical_Switch_Port');
    const groups = switchPort?.memberOf?.filter(({ holder }) => holder.table === 'Port_Group') ?? [];
    const isNameless = switchPort?.row.type === 'router' && id.startsWith(unit.label);
    const label = isNameless ? `router port ${unit.label}` : unit.label;
    return { ...unit, label, switchPort, groups: new Set(groups.map(({ holder }) => holder.key)) };
  }

  /** The network of a port that is on a switch, or its segment if that has a switch of its own. */
  switchOf({ switchPort }: Port): Promise<Unit> {
    return this.unit(unitKey('network', idOfOvnName(switchPort?.parent?.key ?? '') ?? ''));
  }

  /** The units whose ACLs may apply to a port. */
  filtersOf({ needs, groups }: Port): Promise<Unit[]> {
    return this.units(groups.size > 0 ? needs.filter((key) => !key.startsWith('subnet:')) : []);
  }

  addressesOf(portId: string): Promise<FixedAddress[]> {
    return this.#db
      .selectFrom('ipallocations')
      .innerJoin('subnets', 'subnets.id', 'subnet_id')
      .select(['ip_address as address', 'subnet_id as subnetId', 'subnets.network_id as networkId'])
      .select(['cidr', 'gateway_ip as gateway'])
      .where('port_id', '=', portId)
      .orderBy('ip_address')
      .execute();
  }

  hostRoutes(subnetId: string): Promise<{ destination: string; nexthop: string }[]> {
    return this.#db.selectFrom('subnetroutes').selectAll().where('subnet_id', '=', subnetId).execute();
  }

  /** The port that has an address on a port's network, and the floating IP if it only reserves the address. */
  holderOf(address: string, beside: Port): Promise<{ id: string; floatingIpId: string | null } | undefined> {
    return this.#db
      .selectFrom('ipallocations')
      .innerJoin('ports', 'ports.id', 'port_id')
      .leftJoin('floatingips', 'floating_port_id', 'ports.id')
      .select(['ports.id', 'floatingips.id as floatingIpId'])
      .where('ipallocations.network_id', '=', networkIdOf(beside))
      .where('ip_address', '=', address)
      .executeTakeFirst();
  }

  /** The ports on a port's network whose allowed address pairs cover the address. */
  async pairsCovering(address: string, beside: Port): Promise<{ id: string; pair: string }[]> {
    const pairs = await this.#db
      .selectFrom('allowedaddresspairs')
      .innerJoin('ports', 'ports.id', 'port_id')
      .select(['id', 'ip_address as pair'])
      .where('network_id', '=', networkIdOf(beside))
      .orderBy('id')
      .execute();
    return pairs.filter(({ id, pair }) => id !== beside.id && covers(pair, address));
  }

  /** Routers' ports: the one with this id, those of a router, or those on a network. */
  routerPorts(
    by: 'port_id' | 'router_id' | 'network_id',
    id: string,
  ): Promise<{ portId: string; routerId: string; networkId: string; type: string | null }[]> {
    return this.#db
      .selectFrom('routerports')
      .innerJoin('ports', 'ports.id', 'port_id')
      .select(['port_id as portId', 'router_id as routerId', 'network_id as networkId', 'port_type as type'])
      .where(by, '=', id)
      .orderBy('port_id')
      .execute();
  }

  floatingIps(
    by: 'id' | 'floating_ip_address' | 'fixed_port_id' | 'fixed_ip_address',
    value: string,
    routerId?: string,
  ): Promise<FloatingIp[]> {
    return this.#db
      .selectFrom('floatingips')
      .select(['id', 'floating_ip_address as address', 'floating_network_id as networkId'])
      .select(['router_id as routerId', 'fixed_port_id as portId', 'fixed_ip_address as fixedAddress'])
      .where(by, '=', value)
      .$if(routerId !== undefined, (query) => query.where('router_id', '=', routerId ?? ''))
      .orderBy('floating_ip_address')
      .execute();
  }

  /** Whether an address is in an address group's set, or in the one that northd derives from a port group. */
  inSet(name: string, address: string): Promise<SetAnswer> {
    const key = `${name} ${address}`;
    const answer = this.#setMembers.get(key) ?? this.#readSet(name, address);
    this.#setMembers.set(key, answer);
    return answer;
  }

  async #readSet(name: string, address: string): Promise<SetAnswer> {
    const id = idInName(name) ?? '';
    if (name.startsWith('ag_')) {
      const sets = (await this.unit(unitKey('addressGroup', id))).rows<nb.AddressSet>('Address_Set');
      const rows = sets.filter(({ key }) => key === name);
      return { rows, isMember: rows.some(({ row }) => row.addresses?.some((each) => covers(each, address))) };
    }
    // Many projects use the same addresses, so only the group's own ports are projected.
    const candidates = await this.#db
      .selectFrom('ipallocations')
      .leftJoin('securitygroupportbindings as member', 'member.port_id', 'ipallocations.port_id')
      .select('ipallocations.port_id as id')
      .distinct()
      .where('ip_address', '=', address)
      .where((eb) => eb.or([eb('security_group_id', '=', id), eb('network_id', '=', id)]))
      .execute();
    const group = name.replace(/_ip[46]$/, '');
    for (const candidate of candidates) {
      const { groups, switchPort } = await this.port(candidate.id ?? '');
      const hasAddress = switchPort?.row.addresses?.some((entry) => entry.split(' ').includes(address));
      if (switchPort && hasAddress && groups.has(group)) return { isMember: true, rows: [switchPort] };
    }
    return { isMember: false, rows: [] };
  }
}

export interface FloatingIp {
  id: string;
  address: string;
  networkId: string;
  routerId: string | null;
  portId: string | null;
  fixedAddress: string | null;
}

interface SetAnswer {
  isMember: boolean;
  /** Those that the answer rests on. */
  rows: Wanted[];
}

function networkIdOf({ switchPort }: Port): string {
  return idOfOvnName(switchPort?.row.external_ids?.[externalId.networkName] ?? '') ?? '';
}

function unitOf(key: UnitKey, desired: Desired): Unit {
  const { id } = splitUnitKey(key);
  const rows = desired.rows.map(({ values, ...row }) => ({ ...row, unit: key, row: settled(values) }));
  return {
    key,
    id,
    label: desired.name || id.slice(0, 8),
    needs: [...(desired.needs?.() ?? [])],
    rows: <Row>(table?: string) =>
      rows.filter((row) => table === undefined || row.table === table) as unknown as Wanted<Row>[],
  };
}

function settled(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if ('accepts' in value && typeof value.accepts === 'function') return settled((value as Choice).preferred);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, settled(each)]));
}
