// A small source, held in memory, projected onto the real northbound schema.
import { connect } from '@ovnkeeper/ovsdb';
import { installedSchemas, OvsdbServer, type Sandbox } from '@ovnkeeper/testbed';
import {
  monitoredColumns,
  Reconciler,
  ref,
  type Desired,
  type Entry,
  type Model,
  type ReconcilerOptions,
  type Revision,
  type UnitKey,
} from '../../src/index.js';

interface Resource {
  revision?: number;
  changedAt?: number;
  broken?: boolean;
}

export interface World {
  network: Record<string, Resource & { mtu?: number; dhcp?: boolean }>;
  group: Record<string, Resource & { rules: string[]; doubtful?: boolean; rulesFirst?: boolean }>;
  port: Record<
    string,
    Resource & {
      network: string;
      groups: string[];
      addresses?: string[];
      tag?: number;
      recordsGroups?: boolean;
    }
  >;
  owed: Partial<Record<UnitKey, Revision>>;
}

interface Marked {
  name: string;
  match: string;
  external_ids: Record<string, string>;
}

const marked = (kind: string) => (row: Marked) =>
  row.external_ids.owner === undefined ? undefined : (`${kind}:${row.external_ids.owner}` as const);
const keys = { external_ids: ['owner', 'mtu', 'groups', 'rev'] };

const tables: Model['tables'] = {
  NB_Global: { key: () => 'global', unit: () => undefined, columns: [] },
  Logical_Switch: {
    key: (row: Marked) => row.name,
    unit: marked('network'),
    columns: ['name'],
    keys,
    lookup: ['name'],
  },
  DHCP_Options: {
    key: (row: Marked) => row.external_ids.owner,
    unit: marked('network'),
    columns: ['options'],
    keys,
    lookup: ['external_ids:owner'],
  },
  Logical_Switch_Port: {
    parent: { table: 'Logical_Switch', column: 'ports' },
    key: (row: Marked) => row.name,
    unit: marked('port'),
    columns: ['name', 'addresses', 'tag_request', 'dhcpv4_options', 'column_of_a_later_release'],
    keys,
    normalize: { addresses: (text) => text.toLowerCase() },
  },
  Port_Group: { key: (row: Marked) => row.name, unit: marked('group'), columns: ['name'], keys },
  ACL: {
    parent: { table: 'Port_Group', column: 'acls' },
    key: (row: Marked, parent?: Entry) => parent && `${parent.key} ${row.match}`,
    unit: (row: Marked, parent?: Entry) => (row.external_ids.owner ? parent?.unit : undefined),
    columns: ['match', 'action', 'direction'],
    keys,
  },
};

function project(world: World, unit: UnitKey): Desired {
  const [kind, id] = unit.split(':') as ['network' | 'group' | 'port', string];
  const resource = world[kind][id];
  const owed = world.owed[unit];
  const common = { revisions: owed ? [owed] : [], changedAt: resource?.changedAt ?? 0 };
  if (!resource) return { rows: [], ...common };
  if (resource.broken) throw new Error('it cannot be projected');
  const revision = resource.revision ?? 1;
  const external_ids = { owner: id };
  const [network, group, port] = [world.network[id], world.group[id], world.port[id]];

  if (kind === 'network' && network) {
    const mtu = String(network.mtu ?? 1500);
    const rows = [
      { table: 'Logical_Switch', key: id, revision, values: { name: id, external_ids: { owner: id, mtu } } },
    ];
    const dhcp = { table: 'DHCP_Options', key: id, values: { options: { mtu }, external_ids } };
    const related = () =>
      Object.keys(world.port).flatMap((name) =>
        world.port[name]?.network === id ? [`port:${name}` as const] : [],
      );
    return { ...common, rows: network.dhcp ? [...rows, dhcp] : rows, related };
  }
  if (kind === 'group' && group) {
    const acls = group.rules.map((match) => ({
      table: 'ACL',
      key: `${id} ${match}`,
      parent: ref('Port_Group', id),
      doubtful: group.doubtful ?? false,
      values: { match, action: 'allow', direction: 'to-lport', external_ids },
    }));
    const own = { table: 'Port_Group', key: id, revision, values: { name: id, external_ids } };
    return { ...common, rows: group.rulesFirst ? [...acls, own] : [own, ...acls] };
  }
  const { network: on = '', groups = [], addresses, tag } = port ?? {};
  const dhcp = world.network[on]?.dhcp ? ref('DHCP_Options', on) : undefined;
  const row = {
    table: 'Logical_Switch_Port',
    key: id,
    revision,
    parent: ref('Logical_Switch', on),
    values: {
      name: id,
      addresses,
      tag_request: tag,
      dhcpv4_options: dhcp,
      external_ids: { ...external_ids, groups: port?.recordsGroups ? groups.join() : undefined },
      column_of_a_later_release: 1,
    },
    memberOf: groups.map((name) => ({ holder: ref('Port_Group', name), column: 'ports' })),
  };
  return {
    ...common,
    rows: [row],
    needs: () => [`network:${on}`, ...groups.map((name) => `group:${name}` as const)],
  };
}

export function smallWorld(): World {
  return {
    network: { net: { dhcp: true }, other: {} },
    group: { drop: { rules: ['ip'] }, web: { rules: ['tcp', 'icmp'] } },
    port: {
      vm1: { network: 'net', groups: ['drop', 'web'], addresses: ['fa:16:3e:00:00:01 192.0.2.1'] },
      vm2: { network: 'net', groups: ['drop'] },
    },
    owed: {},
  };
}

export function startNorthbound(sandbox: Sandbox): Promise<OvsdbServer> {
  return OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
}

type ToyOptions = Partial<ReconcilerOptions> & { remote?: string; world?: World; everyColumn?: boolean };

/** Empties the database, and gives a reconciler over `toy.world`. */
export async function startToy(test, nb: OvsdbServer, options: ToyOptions = {}) {
  const roots = ['NB_Global', 'Logical_Switch', 'Port_Group', 'DHCP_Options'];
  await nb.transact(...roots.map((table) => ({ op: 'delete', table, where: [] })));
  const client = await connect({ name: 'OVN_Northbound' }, { remotes: options.remote ?? nb.remote });
  test.teardown(() => client.close());

  /** Each hook runs once, around the next read of the source: where another writer's changes can fall. */
  const hooks: { beforeRead?: (() => unknown) | undefined; afterRead?: (() => unknown) | undefined } = {};
  const runHook = async (name: keyof typeof hooks) => {
    const hook = hooks[name];
    hooks[name] = undefined;
    await hook?.();
    await client.barrier();
  };
  const world = options.world ?? smallWorld();
  const reads: unknown[] = [];
  const model: Model = {
    tables,
    links: [{ table: 'Port_Group', column: 'ports', recordedIn: 'external_ids:groups' }],
    stamp: { column: 'external_ids', key: 'rev' },
    order: ['network', 'group', 'port'],
    async load(scope) {
      await runHook('beforeRead');
      reads.push(scope);
      const copy = structuredClone(world);
      await runHook('afterRead');
      const units = (['network', 'group', 'port'] as const).flatMap((kind) =>
        Object.keys(copy[kind]).map((id) => `${kind}:${id}` as const),
      );
      const owed = Object.keys(copy.owed) as UnitKey[];
      // As Neutron's loaders do, a read of everything leaves the relations out.
      const relations = scope === 'all' ? { related: () => [] } : {};
      return {
        now: Date.now(),
        units: () => [...units, ...owed],
        project: (unit) => ({ ...project(copy, unit), ...relations }),
      };
    },
  };
  const revisions = {
    pending: async () => Object.keys(world.owed) as UnitKey[],
    async settle(settled: readonly Revision[]) {
      for (const { type, id } of settled) delete world.owed[`${type}:${id}`];
    },
  };
  const everything = Object.fromEntries(
    [...client.schema.tables.keys()].map((table) => [table, true as const]),
  );
  const replica = await client.monitor(
    options.everyColumn ? everything : monitoredColumns(model, client.schema),
  );
  const sync = new Reconciler({ client, replica, model, revisions, graceMs: 0, ...options });

  const owe = (unit: UnitKey, revision: Revision['revision']) => {
    const [type = '', id = ''] = unit.split(':');
    world.owed[unit] = { type, id, revision };
  };
  const named = async (table: string, name: string) => {
    const [row] = await nb.rows(table, { name });
    if (!row) throw new Error(`no ${table} is named ${name}`);
    return row;
  };
  const names = async (table: string) =>
    (await nb.rows(table)).map((row) => String(row.name ?? row.match)).sort();
  const removeChild = async (table: string, name: string, column: string, uuid: string) =>
    nb.mutate(table, (await named(table, name))._uuid, [column, 'delete', ['uuid', uuid]]);
  return { sync, model, revisions, client, replica, world, hooks, reads, owe, named, names, removeChild };
}

export async function startInSync(test, nb: OvsdbServer, options: ToyOptions = {}) {
  const toy = await startToy(test, nb, options);
  await toy.sync.reconcile('all');
  return toy;
}

export const outcomes = ({ units }) => Object.fromEntries(units.map(({ unit, outcome }) => [unit, outcome]));
export const kinds = ({ units }) =>
  units.flatMap(({ changes }) => changes.map(({ kind, key }) => `${kind} ${key}`));
