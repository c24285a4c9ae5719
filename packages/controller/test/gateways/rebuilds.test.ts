// With real northd, on clouds whose gateways have groups, and lists. The chassis are only rows.
import { loadSettings, openCloud } from '@ovnkeeper/neutron';
import {
  GatewayProbe,
  Sandbox,
  startCloud,
  startNorthd,
  startOvnCentral,
  waitFor,
  wire,
  type OvsdbAccess,
  type PlainRow,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { groupController } from '../../src/roles/events/gateways/groups.js';
import { segmentHostController } from '../../src/roles/events/gateways/segment-hosts.js';
import { startManager } from '../support/manager.js';

function register(sb: OvsdbAccess, { name, hostname, other_config }: PlainRow, index: number) {
  const row = { name, hostname, other_config: wire.map(other_config), encaps: ['named-uuid', 'encap'] };
  const encap = { type: 'geneve', ip: `198.51.100.${index + 1}`, chassis_name: name };
  return sb.transact(
    { op: 'insert', table: 'Encap', row: encap, 'uuid-name': 'encap' },
    { op: 'insert', table: 'Chassis', row },
  );
}

for (const recording of ['full', '2025.1-full']) {
  await t.test(recording, async (t) => {
    const sandbox = Sandbox.for(t);
    const ovn = await startOvnCentral(sandbox);
    const { nb, sb } = ovn;
    const cloud = await startCloud(sandbox, recording, {
      'ovn.ovn_nb_connection': nb.remote,
      'ovn.ovn_sb_connection': sb.remote,
      'ovn.ovsdb_retry_max_interval': 1,
      'ovnkeeper.grace_period': 0,
    });
    const probe = new GatewayProbe(ovn);
    const chassis = await cloud.sb.rows('Chassis');
    for (const [index, row] of chassis.entries()) await register(sb, row, index);
    async function rebuild() {
      await using open = await openCloud(await loadSettings(cloud.configFiles));
      await open.sync.reconcile('all');
    }
    const northd = () => ovn.nbctl('--wait=sb', 'sync');
    const placement = async () => ({
      // A router that is switched off is not in SB.
      lists: Object.fromEntries(
        Object.entries(await probe.lists()).filter(([name]) => !name.startsWith('admin-down')),
      ),
      // A group that no port uses has no copy in SB.
      groups: Object.entries(await probe.groups())
        .flatMap(([name, { ports, hosts, ids }]) =>
          ports.length > 0 && !ids['neutron:network_id'] && name !== 'admin-down'
            ? `${name} ${hosts.join()}`
            : [],
        )
        .sort(),
      pin: await probe.pin('on-geneve'),
    });
    const bindings = async () =>
      (await sb.rows('Port_Binding'))
        .map((row) => [row.logical_port, row.datapath, row.tunnel_key].join())
        .sort();

    // Neutron gives routers random UUIDs, which a rebuild can know only from SB.
    const datapaths = (await cloud.sb.rows('Datapath_Binding')).filter(
      (row) => row.external_ids['logical-router'],
    );
    await ovn.northd.stop();
    for (const { tunnel_key, external_ids } of datapaths)
      await sb.insert('Datapath_Binding', { tunnel_key, external_ids: wire.map(external_ids) });
    await rebuild();
    const uuids = (await nb.rows('Logical_Router')).map((row) => row._uuid);
    t.same(
      datapaths.filter((row) => !uuids.includes(row.external_ids['logical-router'])),
      [],
    );
    ovn.northd = startNorthd(sandbox, ovn);

    await t.test('a rebuilt NB has the placement and the tunnel keys that it had', async (t) => {
      const scheduled = await placement();
      const [, label = '', members = ''] =
        /^([^/ ]+)\S* (.*,.*)$/m.exec(
          [
            ...Object.entries(scheduled.lists).map(
              ([name, list]) => `${name} ${list.replace(/=\d+ ?/g, ',')}`,
            ),
            ...scheduled.groups,
          ].join('\n'),
        ) ?? [];
      const reversed = Object.fromEntries(
        members
          .split(',')
          .filter(Boolean)
          .map((host, at) => [host, at + 1]),
      );
      await (recording === 'full' ? probe.setMembers(label, reversed) : probe.setList(label, reversed));
      await northd();
      const [before, keys] = [await placement(), await bindings()];
      t.notSame(before, scheduled, 'which the scheduler would not choose');

      await ovn.northd.stop();
      await nb.wipe();
      await ovn.nbctl('init');
      await rebuild();
      ovn.northd = startNorthd(sandbox, ovn);
      await northd();
      t.same(await placement(), before);
      t.same(await bindings(), keys);
    });

    await t.test(
      'in a rebuilt SB all is as it was, though no server saw most chassis come back',
      async (t) => {
        const start = () => startManager(Sandbox.for(t), cloud, [groupController(), segmentHostController()]);
        const state = async () => [
          await placement(),
          await cloud.sql.query('select * from segmenthostmappings order by 1, 2'),
        ];
        const marks = async () =>
          Object.keys((await nb.rows('NB_Global'))[0]?.external_ids).filter((key) =>
            key.includes(':awaited:'),
          );
        const first = await start();
        await first.idle();
        const before = await state();

        await sb.wipe();
        await waitFor('the marks', async () => (await marks()).length > 0);
        await first.idle();
        await first.stop();
        const isLate = ({ hostname }: PlainRow) => ['gateway1', 'gateway2'].includes(hostname);
        for (const [index, row] of chassis.entries()) if (!isLate(row)) await register(sb, row, index);
        const second = await start();
        await waitFor('the early ones to be noted', async () => (await marks()).length === 2);
        for (const [index, row] of chassis.entries()) if (isLate(row)) await register(sb, row, index);
        await waitFor('the wait to end', async () => (await marks()).length === 0);
        await second.idle();
        t.same(await state(), before);
      },
    );
  });
}
