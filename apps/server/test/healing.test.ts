// Healing on the clouds that the controllers' own tests leave out.
import { Sandbox, startCloud, startServer, waitFor, type Cloud } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';

t.setTimeout(600_000);

/** Resolves after the first audit. */
async function startHealing(t: Test, recording: string, more = {}) {
  const sandbox = Sandbox.for(t);
  const cloud = await startCloud(sandbox, recording, {
    'ovnkeeper.heal': 'repair',
    'ovnkeeper.grace_period': 0,
    ...more,
  });
  const server = await startServer(sandbox, cloud, ['--role=maintenance']);
  const metric = async (name: string) => (await server.metrics()).get(`ovnkeeper_${name}`);
  await waitFor('the first audit', () => metric('last_audit_timestamp_seconds'), 120_000);
  return cloud;
}

const remove = ({ nb }: Cloud, table: string, name: string) =>
  nb.transact({ op: 'delete', table, where: [['name', '==', name]] });

await t.test("a router of Zed's comes back in Zed's form", async (t) => {
  const cloud = await startHealing(t, 'zed-full');
  const form = async () => {
    const rows = await cloud.nb.dump();
    return {
      snat: rows
        .NAT!.flatMap((row) => (row.type === 'snat' ? `${row.logical_ip} ${row.external_ip}` : []))
        .sort(),
      ports: rows
        .Logical_Router_Port!.map((row) =>
          [row.name, row.gateway_chassis.length > 0, row.ha_chassis_group].join(),
        )
        .sort(),
    };
  };
  const before = await form();
  const snat = (await cloud.nb.rows('NAT', { type: 'snat' }))[0]!;
  const router = (await cloud.nb.rows('Logical_Router')).find(({ nat }) => nat.includes(snat._uuid))!;
  await remove(cloud, 'Logical_Router', router.name);
  await waitFor('the router', async () => (await form()).snat.length >= before.snat.length);
  t.strictSame(await form(), before);
});

await t.test("extensions' rows are healed, and follow SQL", async (t) => {
  const cloud = await startHealing(t, 'plugins', { 'ovnkeeper.audit_interval': 5 });
  const mirror = async (name: string) => (await cloud.nb.rows('Mirror', { name }))[0];
  const [incoming, outgoing] = [(await mirror('tm_in_5ac7af'))!, (await mirror('tm_out_5ac7af'))!];
  await cloud.nb.update('Mirror', incoming._uuid, { sink: '192.0.2.9' });
  await remove(cloud, 'Mirror', outgoing.name);
  await waitFor('the field', async () => (await mirror(incoming.name))?.sink === incoming.sink);
  const { _uuid, sink } = await waitFor('the row', () => mirror(outgoing.name));
  t.equal(sink, outgoing.sink);
  t.ok((await cloud.nb.rows('Logical_Switch_Port')).some((row) => row.mirror_rules.includes(_uuid)));

  await cloud.sql.query("UPDATE tap_mirrors SET remote_ip = '192.0.2.77'");
  await t.resolves(waitFor('the edit', async () => (await mirror(incoming.name))?.sink === '192.0.2.77'));
});
