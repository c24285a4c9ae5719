// What an SR-IOV agent says to the server, with the unusual cases too.
import { sriovAgentState } from '@ovnkeeper/testbed';

export interface Step {
  /** Names the step in the test's output. */
  name: string;
  client?: 'state' | 'state-on-plugin' | 'plugin' | 'resources' | 'versions';
  method?: string;
  args?: object;
  /** Bypasses the client class, to send what an older agent would. */
  raw?: boolean;
  sql?: string;
  /** Waits until this query finds a row. */
  until?: string;
  /** The server goes on working after its answer, so the rows are not compared yet. */
  unsettled?: boolean;
}

export interface Device {
  id: string;
  mac: string;
  slot: string;
}

export interface Resources {
  /** Bound on compute7: one with every extra, one with the same MAC address, and a disabled one. */
  full: Device;
  twin: Device;
  disabled: Device;
  /** Its binding on compute8 failed, for want of an agent. */
  failed: Device;
  unbound: Device;
  policyId: string;
}

export const queries = {
  ports: `SELECT p.id, p.status, s.revision_number, b.host, b.vif_type, b.vif_details, b.profile, l.driver, l.segment_id,
      (SELECT GROUP_CONCAT(entity) FROM provisioningblocks WHERE standard_attr_id = s.id) AS blocks
    FROM ports p JOIN standardattributes s ON s.id = p.standard_attr_id JOIN ml2_port_bindings b ON b.port_id = p.id
    LEFT JOIN ml2_port_binding_levels l ON l.port_id = p.id WHERE p.name LIKE 'vf-%' ORDER BY p.id`,
  agents: `SELECT agent_type, host, \`binary\`, topic, admin_state_up, description, configurations, \`load\`, availability_zone,
      resource_versions, resources_synced, heartbeat_timestamp > UTC_TIMESTAMP() - INTERVAL 1 HOUR AS beats,
      started_at > UTC_TIMESTAMP() - INTERVAL 1 HOUR AS restarted
    FROM agents ORDER BY host`,
  mappings: 'SELECT * FROM segmenthostmappings ORDER BY host, segment_id',
};

export function report(name: string, state: object, more: Partial<Step> = {}): Step {
  return {
    name,
    client: 'state',
    method: 'report_state',
    args: { agent_state: state, use_call: true },
    ...more,
  };
}

export function scenario(resources: Resources): Step[] {
  return [...agentSteps(), ...deviceSteps(resources), ...resourceSteps(resources.policyId)];
}

function agentSteps(): Step[] {
  const state = (name: string, method: string, args: object): Step => ({
    name,
    client: 'state',
    method,
    args,
  });
  const running = (host: string): object => sriovAgentState(host, { starting: false });
  const longAgo = "heartbeat_timestamp = '2020-01-01', started_at = '2020-01-01'";
  const baremetal = {
    agent_type: 'Baremetal Node',
    host: 'node-1',
    binary: 'ironic-neutron-agent',
    topic: 'N/A',
    availability_zone: 'žluť',
    configurations: { log_agent_heartbeats: false, bridge_mappings: { physnet1: 'yes' }, note: 'žluť 🐎' },
  };
  return [
    { name: 'an agent dies', sql: `UPDATE agents SET ${longAgo}` },
    state('is the server alive', 'has_alive_neutron_server', {}),
    state('dead agents', 'get_agents', { is_active: false }),
    report('a revived agent', running('compute7')),
    report('a new agent', sriovAgentState('compute8'), { unsettled: true }),
    {
      name: 'its segments and its bandwidth',
      until: `SELECT 1 FROM agents JOIN segmenthostmappings USING (host) WHERE host = 'compute8' AND resources_synced`,
    },
    report('a heartbeat', running('compute8')),
    report('a heartbeat on q-plugin', running('compute8'), { client: 'state-on-plugin' }),
    report('a changed report', sriovAgentState('compute8', { starting: false, devices: 3 })),
    report('a bare-metal node', baremetal),
    report('an empty configuration', { ...baremetal, host: 'node-2', configurations: {} }),
    {
      ...state('a report from before the start', 'report_state', {
        agent_state: { agent_state: running('compute9') },
        time: '2020-01-01T00:00:00.000000',
      }),
      raw: true,
    },
    state('agents by type', 'get_agents', { agent_type: 'Baremetal Node', host: ['node-1'] }),
    state('an agent leaves', 'delete_agent', { agent_type: 'Baremetal Node', host: 'node-2' }),
    state('an unknown agent leaves', 'delete_agent', { agent_type: 'Baremetal Node', host: 'node-3' }),
    {
      name: 'resource versions',
      client: 'versions',
      method: 'report_agent_resource_versions',
      args: { agent_type: 'NIC Switch agent', agent_host: 'compute8', version_map: { QosPolicy: '1.9' } },
    },
    { ...state('an unknown method', 'no_such_method', {}), raw: true },
  ];
}

function deviceSteps({ full, twin, disabled, failed, unbound }: Resources): Step[] {
  const pair = ({ mac, slot }: Device): string[] => [mac, slot];
  const plugin = (name: string, method: string, args: object, host: string | null = 'compute7'): Step => ({
    name,
    client: 'plugin',
    method,
    args: { ...args, agent_id: 'nic-switch-agent.test', host },
  });
  const unknown = ['fa:16:3e:00:00:00', '0000:00:00.0'];
  const all = [pair(full), pair(twin), pair(disabled), pair(unbound), unknown, [full.mac, '0000:ff:00.0']];
  return [
    plugin('details of devices', 'get_devices_details_list', { devices: all }),
    plugin('details of no device', 'get_devices_details_list', { devices: [] }),
    plugin('devices up and down', 'update_device_list', {
      devices_up: [pair(full), pair(twin), unknown],
      devices_down: [pair(disabled), unknown],
    }),
    plugin('a disabled device up', 'update_device_up', { device: pair(disabled) }),
    plugin('details from another host', 'get_device_details', { device: pair(full) }, 'compute8'),
    plugin('details with no host', 'get_device_details', { device: pair(full) }, null),
    plugin(
      "details of no instance's port from another host",
      'get_device_details',
      { device: pair(twin) },
      'compute8',
    ),
    plugin('down on another host', 'update_device_down', { device: pair(full) }, 'compute8'),
    plugin('up on another host', 'update_device_up', { device: pair(full) }, 'compute8'),
    plugin('details by id', 'get_device_details', { device: full.id }),
    plugin('details by interface', 'get_device_details', { device: `tap${twin.id.slice(0, 11)}` }),
    plugin('details by MAC address', 'get_device_details', { device: disabled.mac }),
    plugin('up with no host', 'update_device_up', { device: full.id }, null),
    plugin('down', 'update_device_down', { device: pair(full) }),
    plugin('down again', 'update_device_down', { device: pair(full) }),
    plugin('down with no host', 'update_device_down', { device: pair(twin) }, null),
    plugin('unknown and down with no host', 'update_device_down', { device: unknown }, null),
    plugin(
      'details of a port that failed to bind',
      'get_device_details',
      { device: pair(failed) },
      'compute8',
    ),
    plugin('that port up', 'update_device_up', { device: pair(failed) }, 'compute8'),
    {
      name: 'the revisions reach OVN',
      until: `SELECT 1 FROM ports p JOIN standardattributes s ON s.id = p.standard_attr_id
        JOIN ovn_revision_numbers r ON r.resource_uuid = p.id AND r.resource_type = 'ports'
        WHERE p.name LIKE 'vf-%' HAVING MIN(r.revision_number = s.revision_number)`,
    },
  ];
}

function resourceSteps(policyId: string): Step[] {
  const resources = (name: string, method: string, args: object, raw = false): Step => ({
    name,
    client: 'resources',
    method,
    args: { resource_type: 'QosPolicy', ...args },
    raw,
  });
  return [
    resources('a policy', 'pull', { resource_id: policyId }),
    ...['1.8', '1.9', '1.10', '1.11'].map((version) =>
      resources(`a policy in version ${version}`, 'pull', { resource_id: policyId, version }, true),
    ),
    resources('an unknown policy', 'pull', { resource_id: '00000000-0000-4000-8000-000000000000' }),
    resources('a type that nobody provides', 'pull', { resource_type: 'Port', resource_id: policyId }),
    resources('all policies', 'bulk_pull', {}),
    resources('policies by id', 'bulk_pull', { filter_kwargs: { id: [policyId] } }),
    resources('policies by name', 'bulk_pull', { filter_kwargs: { name: 'limit' } }),
  ];
}
