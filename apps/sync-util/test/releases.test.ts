// The recording of each older release: its audit, its rebuild, and what is inferred once its schema is expanded.
import {
  applySync,
  describeReleases,
  loadSettings,
  openCloud,
  planSync,
  releasesOf,
} from '@ovnkeeper/neutron';
import { contentDifferences, northboundContent, Sandbox, type Cloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded } from './support/command.js';
import { unknowableIn } from './support/history.js';

t.setTimeout(600_000);

/** A port's own DHCP row keeps the MTU that its network had. */
const STALE_MTU = 'DHCP_Options options:mtu';
/** It names a gateway that no chassis hosts, so ovn-northd drops the floating IP. */
const DEAD_NAT = 'NAT gateway_port';

const FAULTS = {
  // `_get_port_options` stops at a port's virtual address, and leaves out the others.
  'zed-full': ['Logical_Switch_Port addresses', 'Logical_Switch_Port external_ids:neutron:cidrs'],
  '2024.1-full': [
    STALE_MTU,
    // The `external_ids` of a network with several segments are not written.
    ...['availability_zone_hints', 'mtu', 'network_name'].map(
      (key) => `Logical_Switch external_ids:neutron:${key}`,
    ),
    DEAD_NAT,
  ],
  '2024.2-basic': [],
  '2025.1-full': [STALE_MTU, DEAD_NAT],
  '2025.2-basic': [],
  '2026.1-full': [STALE_MTU],
};

/** The newest schema, as far as it is read. */
const EXPAND = `
  ALTER TABLE networks ADD COLUMN IF NOT EXISTS qinq bool;
  ALTER TABLE router_extra_attributes ADD COLUMN IF NOT EXISTS enable_default_route_ecmp bool NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS enable_default_route_bfd bool NOT NULL DEFAULT 0;
  CREATE TABLE IF NOT EXISTS porthardwareoffloadtype (port_id varchar(36), hardware_offload_type varchar(255));
  CREATE TABLE IF NOT EXISTS porttrusted (port_id varchar(36), trusted bool);
  CREATE TABLE networkpvlan (network_id varchar(36), pvlan bool);
  CREATE TABLE portpvlan (port_id varchar(36), pvlan_type varchar(36), pvlan_community varchar(255));
  UPDATE alembic_version SET version_num = 'c7f8d9e0f1a2' WHERE version_num != '5c85685d616d'`;

const FULL_LIST = 5;

/** A list's order is the scheduler's choice, and so is which of the gateway chassis a full one leaves out. */
async function gatewayLists({ nb, sb }: Cloud) {
  const members = new Map((await nb.rows('Gateway_Chassis')).map((row) => [row._uuid, row]));
  const chassis = new Map((await sb.rows('Chassis')).map((row) => [row.name, row]));
  const lists = (await nb.rows('Logical_Router_Port')).map(({ name, gateway_chassis }) => {
    const rows = (gateway_chassis as string[]).map((uuid) => members.get(uuid)!);
    const hosts = [
      ...new Set<string>(rows.map((row) => chassis.get(row.chassis_name)?.hostname ?? row.chassis_name)),
    ].sort();
    return [
      name,
      {
        chassis: rows.length === FULL_LIST ? hosts.map((host) => host.replace(/\d$/, '')) : hosts,
        priorities: rows.map((row) => row.priority).sort((a, b) => a - b),
        misnamed: rows.filter((row) => row.name !== `${name}_${row.chassis_name}`).length,
      },
    ];
  });
  return Object.fromEntries(lists);
}

for (const [recording, faults] of Object.entries(FAULTS)) {
  await t.test(recording, async (t) => {
    const cloud = await startRecorded(Sandbox.for(t), recording);
    const { nb, sql, configFiles } = cloud;
    await using open = await openCloud(await loadSettings(configFiles));
    const name = recording.replace(/-.*/, '').replace('zed', 'Zed');
    const release = async () => describeReleases(releasesOf(open, await open.sync.observe()));
    const repair = async () => {
      const plan = await planSync(open, { mode: 'repair' });
      await applySync(open, plan);
      const inOvn = plan.northbound.units.flatMap(
        ({ changes, blocked }) =>
          blocked ??
          changes.map((change) => `${change.table} ${'field' in change ? change.field : change.kind}`),
      );
      return [...inOvn, ...plan.sql.map(({ summary }) => summary)].sort();
    };

    t.match(await release(), { name, schema: name, tested: true });
    t.strictSame(await repair(), faults, 'the only drift is what the release gets wrong');
    const [healthy, lists] = [await northboundContent(nb), await gatewayLists(cloud)];

    await nb.wipe();
    await repair();
    // Here `tag` is not ovn-northd's.
    const unknowable = unknowableIn(healthy).map(({ source }) => new RegExp(source.replace('|tag|', '|')));
    const rebuilt = await northboundContent(nb);
    t.strictSame(
      contentDifferences(healthy, rebuilt, [...unknowable, /^Gateway_Chassis/]),
      [],
      'a rebuild gives it back',
    );
    t.strictSame(await gatewayLists(cloud), lists);

    await sql.query(EXPAND);
    t.strictSame(await repair(), [], 'a newer schema changes no row');
    t.match(await release(), { name, schema: '2026.2' });
  });
}
