import {
  CloudPorts,
  isolate,
  Sandbox,
  startCloud,
  startNorthd,
  startServer,
  StubNova,
  TestChassis,
  TestVm,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();

await t.test(
  'plugging an interface makes its port ACTIVE and tells Nova; unplugging reverses it',
  { skip },
  async (t) => {
    const sandbox = Sandbox.for(t);
    const nova = await StubNova.start(sandbox);
    const cloud = await startCloud(sandbox, 'basic', nova.overrides);
    const ports = new CloudPorts(cloud);
    const { id, host, mac_address } = (
      await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'")
    )[0]!;
    const [recorded] = await cloud.sb.rows('Chassis', { hostname: host });
    startNorthd(sandbox, cloud);
    const chassis = await TestChassis.start(sandbox, {
      name: recorded!.name,
      sb: cloud.sb,
      externalIds: { hostname: host },
    });
    // The real chassis lets go of the port, since it has no such interface.
    await waitFor('the port to be down in OVN', async () => (await ports.switchPort(id)).up === false);
    await startServer(sandbox, cloud);

    const told = () =>
      nova.events.filter(({ tag }) => tag === id).map(({ name }) => name.replace('network-vif-', ''));
    await waitFor('the sweep', () => told().length === 1);
    const vm = await TestVm.plug(chassis, { port: id, mac: mac_address });
    await waitFor('Nova to hear of the plug', () => told().length === 2);
    t.has(await ports.get(id), { status: 'ACTIVE', blocks: '' });

    await vm.unplug();
    await waitFor('Nova to hear of the unplug', () => told().length === 3);
    t.has(await ports.get(id), { status: 'DOWN', blocks: 'L2' });
    t.same(told(), ['unplugged', 'plugged', 'unplugged']);
  },
);
