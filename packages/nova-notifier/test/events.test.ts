import t from 'tap';
import { changedEvent, deletedEvent, pluggedEvent, statusEvent } from '../src/index.js';

const serverId = '6f9619ff-8b86-4011-b42d-00c04fc964ff';
const port = { id: 'p', device_id: serverId, device_owner: 'compute:zone' };

await t.test("only Neutron's transitions make an event, and an unplug is never a plug", async (t) => {
  const statuses = ['ACTIVE', 'BUILD', 'DOWN', 'ERROR'];
  const events = [undefined, ...statuses].flatMap((from) =>
    statuses.flatMap((to) => {
      const event = statusEvent(port, from, to);
      return event ? [`${from} ${to} ${event.name} ${event.status}`] : [];
    }),
  );
  t.strictSame(events, [
    'undefined ACTIVE network-vif-plugged completed',
    'undefined ERROR network-vif-plugged failed',
    'ACTIVE DOWN network-vif-unplugged completed',
    'BUILD ACTIVE network-vif-plugged completed',
    'BUILD ERROR network-vif-plugged failed',
    'DOWN ACTIVE network-vif-plugged completed',
    'DOWN ERROR network-vif-plugged failed',
  ]);
});

await t.test('changes and deletions have no status', async (t) => {
  t.strictSame(changedEvent(port), { name: 'network-changed', serverId, portId: 'p' });
  t.strictSame(deletedEvent(port), { name: 'network-vif-deleted', serverId, portId: 'p' });
});

await t.test("only an instance's port makes an event", async (t) => {
  for (const device_id of [
    serverId.toUpperCase(),
    serverId.replaceAll('-', ''),
    `{${serverId}}`,
    `urn:uuid:${serverId}`,
  ]) {
    t.equal(pluggedEvent({ ...port, device_id })?.serverId, device_id);
  }
  for (const device_id of ['', 'vm-1', `${serverId}0`])
    t.equal(pluggedEvent({ ...port, device_id }), undefined);
  for (const device_owner of ['', 'compute', 'network:dhcp']) {
    t.equal(changedEvent({ ...port, device_owner }), undefined);
  }
});
