// A port whose binding failed while its host's agent was dead is bound when that agent asks about it.
import { isDeepStrictEqual } from 'node:util';
import {
  isBound,
  isHeartbeatFresh,
  readAgent,
  segmentsOfPorts,
  type PortBinding,
  type PortState,
  type Settings,
} from '@ovnkeeper/neutron';
import type { Context } from '../../../context.js';
import { SRIOV_AGENT } from '../agent-kinds.js';

const SRIOV_DRIVER = 'sriovnicswitch';
const VNIC_TYPES = ['direct', 'macvtap', 'direct-physical', 'accelerator-direct'];

/** The kinds of port that the SR-IOV mechanism driver offers: none, unless it is configured. */
export function sriovVnicTypes({ ml2, sriov_driver }: Settings): string[] {
  if (!ml2.mechanism_drivers.includes(SRIOV_DRIVER)) return [];
  return VNIC_TYPES.filter((type) => !sriov_driver.vnic_type_prohibit_list.includes(type));
}

/** Returns the port as it is afterwards. */
export async function bindIfNeeded(context: Context, port: PortState): Promise<PortState> {
  const binding = await chooseBinding(context, port);
  if (!binding) return port;
  const [change] = await context.ports.edit([port.id], (current) =>
    isDeepStrictEqual(current.binding, port.binding)
      ? { binding, status: 'DOWN', countsTwice: true }
      : undefined,
  );
  return change?.after ?? port;
}

async function chooseBinding({ db, settings }: Context, port: PortState): Promise<PortBinding | undefined> {
  const { binding } = port;
  if (!binding?.host || isBound(port) || !needsAgent(binding, settings)) return undefined;
  const agent = await readAgent(db, SRIOV_AGENT, binding.host);
  if (!agent || !isHeartbeatFresh(agent.heartbeat, settings)) return undefined;
  const physnets = Object.keys(agent.configurations.device_mappings ?? {});

  const segments = (await segmentsOfPorts(db, [port.id])).get(port.id) ?? [];
  const segment = segments.find(
    ({ network_type, physical_network }) =>
      ['flat', 'vlan'].includes(network_type) && physnets.includes(physical_network ?? ''),
  );
  if (!segment) return undefined;

  return {
    ...binding,
    vif_type: 'hw_veb',
    vif_details: { port_filter: false, connectivity: 'l2', vlan: String(segment.segmentation_id ?? 0) },
    levels: [{ driver: SRIOV_DRIVER, segment_id: segment.id }],
  };
}

/** OVN binds switchdev ports, and a whole physical function is bound without asking for an agent. */
function needsAgent({ vnic_type, profile }: PortBinding, settings: Settings): boolean {
  const isSwitchdev = Array.isArray(profile.capabilities) && profile.capabilities.includes('switchdev');
  if (vnic_type === 'direct-physical' || (vnic_type === 'direct' && isSwitchdev)) return false;
  return sriovVnicTypes(settings).includes(vnic_type);
}
