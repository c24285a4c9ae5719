import { Sandbox, startServer, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import { startManager } from '../support/manager.js';
import { settle, startEventRig } from '../support/event-rig.js';

const rig = await startEventRig(t, 'basic');
const { cloud, nova, ports } = rig;
const { id } = (await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'"))[0]!;
const outbox = () =>
  cloud.sql.query("SELECT node_uuid FROM ovn_hash_ring WHERE group_name = 'nova-outbox-v1'");

/** A server that handles no events, as one with only the rpc role, or one that has lost the port to another. */
async function startWriter(test: Parameters<typeof rig.start>[0]) {
  const writer = await startManager(Sandbox.for(test), cloud, [], {
    overrides: { DEFAULT: { send_events_interval: 0 } },
  });
  return { ...writer, setStatus: (status: string) => writer.context.ports.edit([id], () => ({ status })) };
}

t.beforeEach(async () => {
  nova.intercept = undefined;
  nova.requests.length = nova.events.length = 0;
  await ports.updateSwitchPort(id, { up: false });
  await cloud.sql.query("UPDATE ports SET status = 'DOWN' WHERE id = ?", [id]);
});

await t.test('Nova is told only after the commit, and until it answers', async (t) => {
  const statuses: string[] = [];
  nova.intercept = async () =>
    statuses.push((await ports.get(id)).status) < 3 ? { status: 503 } : undefined;
  const server = await rig.start(t);
  await ports.updateSwitchPort(id, { up: true });
  await settle(server);
  t.same(statuses, ['ACTIVE', 'ACTIVE', 'ACTIVE']);
  t.same([await rig.told(id), await outbox()], [['plugged'], []]);
});

await t.test("a server killed between its commit and Nova's answer loses nothing", async (t) => {
  nova.intercept = () => ({ status: 503 });
  const doomed = await startServer(Sandbox.for(t), cloud, ['--role', 'events']);
  await ports.updateSwitchPort(id, { up: true });
  await ports.untilStatus(id, 'ACTIVE');
  await doomed.process.stop('SIGKILL');
  t.same(await outbox(), [{ node_uuid: id }]);

  nova.intercept = undefined;
  await settle(await rig.start(t));
  t.same([await rig.told(id), await outbox()], [['plugged'], []]);
});

await t.test('the record of a port that is gone is dropped', async (t) => {
  await cloud.sql.query("INSERT INTO ovn_hash_ring VALUES ('gone', 'nova-outbox-v1', 'x', NOW(), NOW())");
  await settle(await rig.start(t));
  t.same([nova.requests, await outbox()], [[], []]);
});

await t.test(
  'an event that waited out an outage is not sent once another server has said otherwise',
  async (t) => {
    const [slow, quick] = [await startWriter(t), await startWriter(t)];
    nova.intercept = ({ body }) =>
      JSON.stringify(body).includes('vif-plugged') ? { status: 503 } : undefined;
    await slow.setStatus('ACTIVE');
    await quick.setStatus('DOWN');
    await settle(slow, quick);
    t.same([await rig.told(id), await outbox()], [['unplugged'], []]);
  },
);

await t.test('an event that was overtaken on its way is followed by the truth', async (t) => {
  const [slow, quick] = [await startWriter(t), await startWriter(t)];
  nova.intercept = async () => {
    if (nova.requests.length === 1) await waitFor('the newer event', () => nova.events.length);
    return undefined;
  };
  await slow.setStatus('ACTIVE');
  await waitFor('the request', () => nova.requests.length);
  await quick.setStatus('DOWN');
  await settle(slow, quick);
  t.same(await rig.told(id), ['unplugged', 'plugged', 'unplugged']);
});

await t.test('a stop flushes events and revisions, and leaves nothing owed', async (t) => {
  const writer = await startManager(Sandbox.for(t), cloud, [], {
    overrides: { DEFAULT: { send_events_interval: 3600 } },
  });
  await writer.context.ports.edit([id], () => ({ status: 'ACTIVE' }));
  await settle(writer);
  await writer.context.ports.edit([id], () => ({ status: 'DOWN' }));
  await writer.stop();
  const { revision, carried } = await ports.get(id);
  t.same([await rig.told(id), await outbox(), carried], [['plugged', 'unplugged'], [], revision]);
});
