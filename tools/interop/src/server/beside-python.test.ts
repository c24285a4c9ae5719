import {
  asCloud,
  fixture,
  Sandbox,
  setUp,
  startReference,
  startServer,
  waitFor,
  withoutReference,
  type ReferenceCloud,
  type TestServer,
} from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';

const SERVERS_PORTS =
  "p.device_owner = 'compute:nova' AND b.vif_type = 'ovs' AND b.profile = '' AND p.admin_state_up";

async function startDatabases(t: Test): Promise<{ sandbox: Sandbox; cloud: ReferenceCloud }> {
  const sandbox = Sandbox.for(t);
  const options = { load: fixture('clouds/full'), switches: ['--no-api', '--no-northd'] };
  return { sandbox, cloud: asCloud(sandbox, await startReference(sandbox, options)) };
}

/** Flips every server's port, and waits until SQL, OVN's revision and Nova's last event are right for each. */
async function flipAll(cloud: ReferenceCloud, up: boolean): Promise<number> {
  const ids = new Set((await cloud.ports.where(SERVERS_PORTS)).map(({ id }) => id));
  const rows = (await cloud.nb.rows('Logical_Switch_Port')).filter((row) => ids.has(row.name));
  await cloud.nb.transact(
    ...setUp(
      rows.map((row) => row._uuid),
      up,
    ),
  );
  const [status, event] = up ? ['ACTIVE', 'network-vif-plugged'] : ['DOWN', 'network-vif-unplugged'];
  await waitFor(
    `every port to be ${status}`,
    async () => {
      const last = new Map((await cloud.novaEvents()).map(({ tag, name }) => [tag, name]));
      const ports = await cloud.ports.where(SERVERS_PORTS);
      const flipped = (id: string) => rows.some((row) => row.name === id && row.up !== up);
      return ports.every(
        (port) =>
          port.status === status &&
          port.revision === port.carried &&
          (!flipped(port.id) || last.get(port.id) === event),
      );
    },
    180_000,
  );
  return ids.size;
}

async function changesBy(server: TestServer, status: string): Promise<number> {
  return (await server.metrics()).get(`ovnkeeper_port_status_changes_total{status="${status}"}`) ?? 0;
}

await t.test(
  'backstop: what a dead Python worker drops is healed, and the rest is left to Python',
  { skip: withoutReference },
  async (t) => {
    const { sandbox, cloud } = await startDatabases(t);
    await cloud.sql.query(
      "INSERT INTO ovn_hash_ring VALUES ('dead', 'mechanism_driver', 'elsewhere', UTC_TIMESTAMP(), UTC_TIMESTAMP() + INTERVAL 1 HOUR)",
    );
    await cloud.run('up', '--no-northd', '--workers', '2');
    const server = await startServer(sandbox, cloud);
    await flipAll(cloud, false);
    const count = await flipAll(cloud, true);
    const healed = await changesBy(server, 'ACTIVE');
    t.comment(`ovnkeeper made ${healed} of ${count} ports ACTIVE`);
    t.ok(healed > 0 && healed < count);
  },
);

await t.test(
  'shared: nothing on our share is lost, while we serve it, while we leave, or after',
  { skip: withoutReference },
  async (t) => {
    const { sandbox, cloud } = await startDatabases(t);
    // With this head start, no backstop can hide a loss.
    const server = await startServer(sandbox, cloud, [
      '--ovnkeeper-ring_mode',
      'shared',
      '--ovnkeeper-python_head_start',
      '3600',
    ]);
    const members = async () =>
      (
        await cloud.sql.query(
          "SELECT 1 FROM ovn_hash_ring WHERE group_name = 'mechanism_driver' AND hostname LIKE '%ovnkeeper'",
        )
      ).length;
    await waitFor("the server to join Python's ring", members);
    await cloud.run('up', '--no-northd');
    t.equal(await members(), 1, 'a starting worker leaves our row alone');
    await waitFor(
      'the server to see the worker',
      async () => (await server.metrics()).get('ovnkeeper_ring_nodes{group="mechanism_driver"}') === 2,
    );

    await flipAll(cloud, false);
    const count = await flipAll(cloud, true);
    const share = await changesBy(server, 'ACTIVE');
    t.comment(`our share was ${share} of ${count} ports`);
    t.ok(share > 0 && share < count);

    const before = await changesBy(server, 'DOWN');
    const stopped = server.process.stop();
    await waitFor('the server to leave', async () => (await members()) === 0);
    await flipAll(cloud, false);
    t.ok((await changesBy(server, 'DOWN')) > before, 'it still served its share');
    t.has(await stopped, { status: 0 });
    t.equal(await flipAll(cloud, true), count, 'then Python alone serves all');
  },
);
