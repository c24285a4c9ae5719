// Plants what other projects and operators keep beside Neutron, and checks that it stays as it was.
import { NetworkNamespace, wire, type OvsdbAccess } from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Source } from '../change/source.js';
import type { Agent } from '../rig/agent.js';
import type { Check } from './check.js';

const THEIRS = 'theirs';

/** The servers write these, whatever the source does. */
const SERVERS_TABLES = ['ovn_hash_ring', 'trunks', 'segmenthostmappings', 'router_extra_attributes'];

interface Parent {
  table: string;
  uuid: string;
  column: string;
}

interface Planted {
  table: string;
  uuid: string;
  columns: string[];
  parent: Parent | undefined;
}

export async function foreignState(
  { cloud, lasting, writes, writesOvn }: Source,
  { chassis }: Agent,
  destroyed: ReadonlySet<string>,
): Promise<Check> {
  const { nb, sql } = cloud;
  const planted = await plantRows(nb, lasting);
  const marked = await markRows(nb, writesOvn);
  await sql.query('INSERT INTO ovn_hash_ring VALUES (?, ?, ?, NOW(), NOW())', [
    randomUUID(),
    THEIRS,
    'server1',
  ]);
  await NetworkNamespace.create(THEIRS);
  await chassis.vsctl('add-port', 'br-int', THEIRS, '--', 'set', 'Interface', THEIRS, 'type=internal');

  async function read(): Promise<Map<string, unknown>> {
    const rows = new Map(
      Object.values(await nb.dump()).flatMap((each) => each.map((row) => [row._uuid, row])),
    );
    const state = new Map<string, unknown>();
    for (const { table, uuid, columns, parent } of planted) {
      const isLinked = parent && rows.get(parent.uuid)?.[parent.column].includes(uuid);
      state.set(`${table} ${uuid}`, [isLinked, ...columns.map((column) => rows.get(uuid)?.[column])]);
    }
    // A row may go with its resource, but must not lose the key while it lives.
    const robbed = marked.filter(
      (uuid) => rows.has(uuid) && !destroyed.has(uuid) && rows.get(uuid)?.external_ids[THEIRS] === undefined,
    );
    state.set("the list of Neutron's rows that lost a foreign key", robbed);
    for (const [table, checksum] of Object.entries(await sql.checksums())) {
      if (!writes(table) && !SERVERS_TABLES.includes(table)) state.set(`SQL table ${table}`, checksum);
    }
    return state
      .set('the ring row', await sql.query('SELECT * FROM ovn_hash_ring WHERE group_name = ?', [THEIRS]))
      .set('the namespace', existsSync(`/run/netns/${THEIRS}`))
      .set('the OVS port', (await chassis.ovs.rows('Port', { name: THEIRS }))[0]?._uuid);
  }

  const before = await read();
  return {
    name: 'foreign',
    async find() {
      return [...(await read())].flatMap(([place, value]) => {
        const [was, is] = [JSON.stringify(before.get(place)), JSON.stringify(value)];
        return was === is ? [] : [`${place} was ${was} and is ${is}`];
      });
    },
    async sabotage() {
      await nb.transact(
        { op: 'update', table: 'Logical_Router', where: [], row: { load_balancer: wire.set() } },
        {
          op: 'mutate',
          table: 'NB_Global',
          where: [],
          mutations: [['external_ids', 'delete', wire.set(THEIRS)]],
        },
      );
      await sql.query('DELETE FROM ovn_hash_ring WHERE group_name = ?', [THEIRS]);
      await NetworkNamespace.outer.ip(`netns delete ${THEIRS}`);
      await chassis.vsctl('del-port', THEIRS);
      return ['Load_Balancer', 'lost a foreign key', 'the ring row', 'the namespace', 'the OVS port'];
    },
  };
}

/** Puts a foreign key on every row that the source leaves alone, and returns their UUIDs. */
async function markRows(nb: OvsdbAccess, writesOvn: Source['writesOvn']): Promise<string[]> {
  const tables = Object.entries(await nb.dump()).filter(
    ([table, rows]) => rows[0]?.external_ids && !writesOvn(table),
  );
  const mutations = [['external_ids', 'insert', wire.map({ [THEIRS]: 'kept' })]];
  await nb.transact(...tables.map(([table]) => ({ op: 'mutate', table, where: [], mutations })));
  return tables.flatMap(([, rows]) => rows.map(({ _uuid }) => _uuid));
}

async function plantRows(nb: OvsdbAccess, lasting: Source['lasting']): Promise<Planted[]> {
  const planted: Planted[] = [];
  type Holder = (column: string) => Parent;
  const holder =
    (table: string, uuid = ''): Holder =>
    (column) => ({ table, uuid, column });
  const neutrons = async (table: string, id: string): Promise<Holder> =>
    holder(table, (await nb.rows(table, { name: `neutron-${id}` }))[0]?._uuid);
  const add = async (table: string, row: Record<string, unknown>, parent?: Parent): Promise<Holder> => {
    const uuid = await nb.insert(table, row, parent);
    planted.push({ table, uuid, columns: [...Object.keys(row), 'external_ids'], parent });
    return holder(table, uuid);
  };
  const name = THEIRS;

  const [theirSwitch, theirRouter] = [
    await add('Logical_Switch', { name }),
    await add('Logical_Router', { name }),
  ];
  await add('Logical_Switch_Port', { name: randomUUID() }, theirSwitch('ports'));
  await add('NAT', { type: 'snat', external_ip: '192.0.2.1', logical_ip: '10.0.0.0/8' }, theirRouter('nat'));
  await add('Address_Set', { name, addresses: '192.0.2.1' });
  await add('DHCP_Options', { cidr: '192.0.2.0/24' });
  await add('DNS', { records: wire.map({ [name]: '192.0.2.1' }) });
  await add(
    'HA_Chassis',
    { chassis_name: 'gone', priority: 1 },
    (await add('HA_Chassis_Group', { name }))('ha_chassis'),
  );

  // FWaaS names its groups as Neutron does.
  const firewall = await add('Port_Group', { name: `pg_${randomUUID().replaceAll('-', '_')}` });
  await add('ACL', { direction: 'to-lport', priority: 1002, match: 'ip', action: 'allow' }, firewall('acls'));

  // Octavia, BGP, ovn-ic and operators attach rows to Neutron's own.
  const ourSwitch = await neutrons('Logical_Switch', lasting.networkId);
  const ourRouter = await neutrons('Logical_Router', lasting.routerId);
  await add('Load_Balancer', { name: randomUUID() }, ourRouter('load_balancer'));
  await add('Logical_Switch_Port', { name }, ourSwitch('ports'));
  const learned = {
    ip_prefix: '172.28.0.0/24',
    nexthop: '10.1.0.253',
    external_ids: wire.map({ 'ic-learned-route': randomUUID() }),
  };
  await add('Logical_Router_Static_Route', learned, ourRouter('static_routes'));
  await add(
    'Logical_Router_Policy',
    { priority: 7, match: 'ip4.src == 192.0.2.1', action: 'drop' },
    ourRouter('policies'),
  );
  return planted;
}
