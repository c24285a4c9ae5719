// What the SR-IOV agent calls to learn how to set up its devices, and to say that it has.
import {
  findPortIds,
  provisioned,
  readPortDetails,
  readPorts,
  type DecidePort,
  type Device,
  type PortState,
} from '@ovnkeeper/neutron';
import type { Endpoint } from '@ovnkeeper/oslo-messaging';
import * as v from 'valibot';
import type { Context } from '../../../context.js';
import { checked } from '../checked.js';
import { bindIfNeeded } from './sriov-binding.js';

/** A name, or a MAC address and a PCI slot. */
const device = v.union([v.string(), v.tuple([v.string(), v.nullable(v.string())])]);
const deviceList = v.nullish(v.array(device), []);
const host = v.nullish(v.string(), '');
type WireDevice = v.InferOutput<typeof device>;

export function deviceEndpoint(context: Context): Endpoint {
  const one = v.object({ device, host });
  const lists = v.object({ devices_up: deviceList, devices_down: deviceList, host });

  async function attempt<Result>(update: Promise<Result>): Promise<Result | undefined> {
    return update.catch((err: unknown) => {
      context.logger.warn({ err }, 'cannot update devices');
      return undefined;
    });
  }

  return {
    version: '1.9',
    methods: {
      get_device_details: checked(
        one,
        async (args) => (await describe(context, [args.device], args.host))[0],
      ),
      get_devices_details_list: checked(v.object({ devices: deviceList, host }), (args) =>
        describe(context, args.devices, args.host),
      ),
      update_device_up: checked(one, async (args) => {
        await setUp(context, [args.device], args.host);
      }),
      update_device_down: checked(one, async (args) => (await setDown(context, [args.device], args.host))[0]),
      update_device_list: checked(lists, async (args) => {
        const up = await attempt(setUp(context, args.devices_up, args.host));
        const down = await attempt(setDown(context, args.devices_down, args.host));
        return {
          devices_up: up ?? [],
          failed_devices_up: up ? [] : args.devices_up,
          devices_down: down ?? [],
          failed_devices_down: down ? [] : args.devices_down,
        };
      }),
    },
  };
}

/** Asking about a device says that the agent is about to wire it, so its port goes to BUILD. */
async function describe(context: Context, devices: WireDevice[], agentHost: string): Promise<object[]> {
  const { db, settings } = context;
  const ids = await findPortIds(db, devices.map(toDevice));
  const ports: PortState[] = [];
  for (const port of await readPorts(db, defined(ids))) ports.push(await bindIfNeeded(context, port));
  const details = await readPortDetails(db, settings, ports);

  // During a migration the target's agent sees the device before the binding moves.
  const elsewhere = ports.filter((port) => isInstancePort(port) && port.binding?.host !== agentHost);
  const elsewhereIds = new Set(elsewhere.map(({ id }) => id));
  const wiredIds = [...details.keys()].filter((id) => !elsewhereIds.has(id));
  await context.ports.edit(wiredIds, (port) =>
    isOnHost(port, agentHost) ? { status: port.admin_state_up ? 'BUILD' : 'DOWN' } : undefined,
  );

  return devices.map(toDevice).map(({ name }, index) => {
    const found = details.get(ids[index] ?? '');
    if (found && elsewhereIds.has(found.port_id)) return { device: name, no_active_binding: true };
    return { device: name, ...found };
  });
}

async function setUp(context: Context, devices: WireDevice[], agentHost: string): Promise<WireDevice[]> {
  await edit(context, devices, (port) => {
    if (isOnHost(port, agentHost)) return provisioned(port);
    // Nova waits to hear of the target of a migration, though the port's status stays as it is.
    return isInstancePort(port) ? { announce: 'plugged' } : undefined;
  });
  return devices;
}

async function setDown(context: Context, devices: WireDevice[], agentHost: string): Promise<object[]> {
  const ids = await edit(context, devices, (port) =>
    isOnHost(port, agentHost) ? { status: 'DOWN' } : undefined,
  );
  // Neutron tells an agent that names its host that the port exists, even when it does not.
  return devices
    .map(toDevice)
    .map(({ name }, index) => ({ device: name, exists: agentHost !== '' || ids[index] !== undefined }));
}

async function edit(
  context: Context,
  devices: WireDevice[],
  decide: DecidePort,
): Promise<(string | undefined)[]> {
  const ids = await findPortIds(context.db, devices.map(toDevice));
  await context.ports.edit(defined(ids), decide);
  return ids;
}

/** An agent that names no host speaks for any. */
function isOnHost(port: PortState, agentHost: string): boolean {
  return agentHost === '' || port.binding?.host === agentHost;
}

function isInstancePort(port: PortState): boolean {
  return port.device_owner.startsWith('compute:');
}

function toDevice(wire: WireDevice): Device {
  const [name, pciSlot] = typeof wire === 'string' ? [wire] : wire;
  return { name, pciSlot: pciSlot ?? undefined };
}

function defined(ids: readonly (string | undefined)[]): string[] {
  return ids.filter((id) => id !== undefined);
}
