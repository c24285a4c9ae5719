import { posix } from 'node:path';
import {
  isLive,
  externalId,
  segmentsOfPorts,
  type PortBinding,
  type PortSegment,
  type PortState,
  type Releases,
} from '@ovnkeeper/neutron';
import { chassisFacts, type nb, type sb } from '@ovnkeeper/ovn';
import type { Index } from '@ovnkeeper/ovsdb';
import { did } from '@ovnkeeper/runtime';
import type { Context } from '../../../context.js';
import type { Controller } from '../../../controller.js';
import { currentReleases } from '../../../shared/releases.js';
import { SWITCH_PORT_COLUMNS, switchPortOf } from '../../../shared/switch-ports.js';

const REDIRECT_PREFIX = 'cr-lrp-';

function portIdsOf({ logical_port }: sb.PortBinding): string[] {
  return logical_port.startsWith(REDIRECT_PREFIX) ? [logical_port.slice(REDIRECT_PREFIX.length)] : [];
}

/** Binds each router's gateway port to the host that has claimed it. Its keys are port ids. */
export function gatewayHostController(): Controller {
  let redirects: Index<sb.PortBinding> | undefined;
  let routers: Index<nb.LogicalRouter> | undefined;

  const claimantOf = (context: Context, portId: string): sb.Chassis | undefined => {
    const uuid = redirects?.get(portId)[0]?.chassis;
    return uuid && context.sb.get('Chassis', uuid);
  };

  return {
    name: 'gateway-host',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS, Logical_Router: ['name', 'external_ids'] },
    southbound: {
      Port_Binding: ['logical_port', 'chassis'],
      Chassis: ['name', 'hostname', 'other_config'],
      Chassis_Private: ['name', 'external_ids'],
    },

    watch(context, enqueue) {
      routers = context.nb.index('Logical_Router', (row) => [row.name]);
      redirects = context.sb.index('Port_Binding', portIdsOf);
      context.sb.onChange('Port_Binding', ({ row, previous }) => {
        if (row.chassis !== previous?.chassis) for (const portId of portIdsOf(row)) enqueue(portId, row);
      });
    },

    keys: () => redirects?.keys() ?? [],

    async reconcile(portIds, turn) {
      // A port that nobody has claimed keeps its last host, as it does with Neutron.
      const claimed = portIds.filter((portId) => claimantOf(turn, portId)?.hostname);
      if (claimed.length === 0) return;
      const segments = await segmentsOfPorts(turn.db, claimed);
      const { target } = await currentReleases(turn);
      const changes = await turn.ports.edit(claimed, (port) => {
        const chassis = claimantOf(turn, port.id);
        if (!chassis || port.device_owner !== 'network:router_gateway') return undefined;
        // The port-status controller would set a port DOWN again whose switch port is not live.
        const switchPort = switchPortOf(turn, port.id);
        const status = switchPort && isLive(switchPort) ? 'ACTIVE' : port.status;
        if (isBoundTo(port, chassis.hostname)) return { status };
        return { status, binding: bindingOn(chassis, port, segments.get(port.id) ?? [], turn, target) };
      });
      for (const { before, after } of changes) {
        const [from, to] = [before.binding?.host || 'none', after.binding?.host];
        const resource = routers?.get(`neutron-${after.device_id}`)[0]?.external_ids[externalId.routerName];
        const fields = { router: after.device_id, resource, port: after.id, from, to };
        if (from !== to) did(turn, fields, "record a gateway's new host");
      }
    },
  };
}

function isBoundTo({ binding }: PortState, host: string): boolean {
  return binding?.host === host && binding.levels.length > 0;
}

/** What ML2's OVN driver writes when it binds a port on this chassis (OVNMechanismDriver.bind_port). */
function bindingOn(
  row: sb.Chassis,
  port: PortState,
  segments: readonly PortSegment[],
  { sb }: Context,
  { settings, traits, lacksOptions }: Releases['target'],
): PortBinding {
  const { hostname: host, physnets, datapathType } = chassisFacts(row);
  const base = { host, vnic_type: port.binding?.vnic_type ?? 'normal', profile: port.binding?.profile ?? {} };
  const segment = segments.find(
    ({ physical_network }) => !physical_network || physnets.includes(physical_network),
  );
  if (!segment) return { ...base, vif_type: 'binding_failed', vif_details: {}, levels: [] };

  const agent = sb.rows('Chassis_Private').find(({ name }) => name === row.name);
  const bridge = traits.bindingNamesBridge && {
    bridge_name: agent?.external_ids['neutron:ovn-bridge'] || 'br-int',
    datapath_type: datapathType,
  };
  const levels = [{ driver: 'ovn', segment_id: segment.id }];
  if (datapathType === 'netdev' && row.other_config['iface-types']?.split(',').includes('dpdkvhostuser')) {
    const vhostUser = {
      port_filter: false,
      vhostuser_mode: 'server',
      vhostuser_ovs_plug: true,
      connectivity: 'l2',
      vhostuser_socket: posix.join(settings.ovn.vhost_sock_dir, `vhu${port.id}`.slice(0, 14)),
    };
    return { ...base, vif_type: 'vhostuser', vif_details: { ...vhostUser, ...bridge }, levels };
  }
  const ovs = {
    port_filter: settings.securitygroup.enable_security_group,
    connectivity: 'l2',
    ...(!lacksOptions.includes('ovn.ovs_create_tap') && { ovs_create_tap: settings.ovn.ovs_create_tap }),
  };
  return { ...base, vif_type: 'ovs', vif_details: { ...ovs, ...bridge }, levels };
}
