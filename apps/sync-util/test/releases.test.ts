// The recording of each older release: its audit, its rebuild, and what is inferred once its schema is expanded.
import {
  applySync,
  describeReleases,
  loadSettings,
  openCloud,
  planSync,
  releasesOf,
} from '@ovnkeeper/neutron';
import { contentDifferences, northboundContent, Sandbox, type Content } from '@ovnkeeper/testbed';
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

/** The members of a list are the scheduler's choice. */
const listedPorts = (content: Content) =>
  new Set([...content.keys()].flatMap((place) => /^Gateway_Chassis\[(\S+)/.exec(place)?.[1] ?? []));

for (const [recording, faults] of Object.entries(FAULTS)) {
  await t.test(recording, async (t) => {
    const { nb, sql, configFiles } = await startRecorded(Sandbox.for(t), recording);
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
    const healthy = await northboundContent(nb);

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
    t.strictSame(listedPorts(rebuilt), listedPorts(healthy));

    await sql.query(EXPAND);
    t.strictSame(await repair(), [], 'a newer schema changes no row');
    t.match(await release(), { name, schema: '2026.2' });
  });
}
