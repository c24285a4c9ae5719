import { CloudPorts, Sandbox, startCloud, StubNova, waitFor, type Overrides } from '@ovnkeeper/testbed';
import type { Test } from 'tap';
import { eventControllers } from '../../src/roles/events/index.js';
import { startManager, type RunningManager } from './manager.js';

/** A recorded cloud and a stub Nova, shared by the tests of a file. */
export async function startEventRig(t: Test, recording: string) {
  const sandbox = Sandbox.for(t);
  const nova = await StubNova.start(sandbox);
  const cloud = await startCloud(sandbox, recording);
  const ports = new CloudPorts(cloud);
  const configure = (overrides: Overrides = {}) => cloud.configure({ ...nova.overrides, ...overrides });
  await configure();

  return {
    sandbox,
    nova,
    cloud,
    ports,
    configure,
    /** Runs the event controllers until the end of `test`. */
    async start(test: Test, overrides?: Overrides) {
      await configure(overrides);
      return startManager(Sandbox.for(test), cloud, eventControllers, {
        overrides: { DEFAULT: { send_events_interval: 0 } },
      });
    },
    /** What Nova has accepted for a port since the last call, such as `plugged`. */
    async told(port: string) {
      const { id } = await ports.get(port);
      const events = nova.events.splice(0);
      nova.events.push(...events.filter(({ tag }) => tag !== id));
      return events.filter(({ tag }) => tag === id).map(({ name }) => name.replace('network-vif-', ''));
    },
  };
}

/** Waits until the managers have done all that follows from the changes so far, Nova's answers included. */
export async function settle(...managers: RunningManager[]) {
  const progress = () => managers.map((each) => each.metric('ovnkeeper_reconciled_keys_total')).join();
  await waitFor('the managers to settle', async () => {
    const before = progress();
    for (const each of managers) await each.idle();
    return (
      managers.every((each) => each.metric('ovnkeeper_nova_backlog_events') === 0) && progress() === before
    );
  });
}
