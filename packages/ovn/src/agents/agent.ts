/** The two programs that may run beside ovn-controller, and the keys that each keeps in Chassis_Private. */
export const hostAgentKinds = {
  // A chassis that has both ids runs this one, so it comes first.
  neutron: {
    type: 'OVN Neutron agent',
    binary: 'neutron-ovn-agent',
    idKey: 'neutron:ovn-neutron-agent-id',
    counterKey: 'neutron:ovn-neutron-agent-sb-cfg',
    descriptionKey: 'neutron:description-neutron-agent',
  },
  metadata: {
    type: 'OVN Metadata agent',
    binary: 'neutron-ovn-metadata-agent',
    idKey: 'neutron:ovn-metadata-id',
    counterKey: 'neutron:ovn-metadata-sb-cfg',
    descriptionKey: 'neutron:description-metadata',
  },
} as const;

/** neutron-vpnaas' agent, which runs beside either of those. */
export const vpnAgentKind = {
  type: 'VPN Agent',
  binary: 'neutron-ovn-vpn-agent',
  idKey: 'neutron:ovn-vpnagent-id',
  counterKey: 'neutron:ovn-vpnagent-sb-cfg',
  descriptionKey: 'neutron:description-vpnagent',
} as const;

export type HostAgentKind = (typeof hostAgentKinds)[keyof typeof hostAgentKinds];

export const controllerDescriptionKey = 'neutron:description';

/**
 * - `current`: it has answered the latest ping, or the one before.
 * - `behind`: it has not, but answered another within `agent_down_time`. It counts as alive.
 * - `dead`: it has answered neither, or (but for a VPN agent) its ovn-controller has not.
 * - `removed`: its chassis has left the southbound database.
 */
export type AgentState = 'current' | 'behind' | 'dead' | 'removed';

export interface Agent {
  readonly id: string;
  readonly type: 'OVN Controller agent' | 'OVN Controller Gateway agent' | HostAgentKind['type'];
  readonly binary: string;
  /** Not unique: a reinstalled host comes back as another chassis. */
  readonly host: string;
  readonly chassisName: string;
  readonly zones: readonly string[];
  /** As the chassis has them: `physnet1:br-ex,...`. */
  readonly bridgeMappings: string;
  readonly description: string;
  readonly heartbeatAt: Date;
  /**
   * It has not answered while we watched, and was already behind its ovn-controller. `heartbeatAt` is then
   * that controller's, and `behind` means only that the time to answer is not yet up: see `AgentCache.settle`.
   */
  readonly unheard?: boolean;
  /** How many generations of `nb_cfg` it has yet to answer. */
  readonly lag: number;
  readonly state: AgentState;
  readonly alive: boolean;
  /** The chassis with the same hostname that answers in this one's place. */
  readonly replacedBy: string | undefined;
}

/** One of OVN's own agents, or a plugin's. Later releases may know more types. */
export interface AnyAgent extends Omit<Agent, 'type'> {
  readonly type: string;
}

/** An agent as Neutron's API shows it. */
export interface NeutronAgent {
  readonly id: string;
  readonly agent_type: string;
  readonly binary: string;
  readonly topic: string;
  readonly host: string;
  readonly admin_state_up: boolean;
  readonly alive: boolean;
  readonly heartbeat_timestamp: string;
  readonly availability_zone: string | null;
  readonly description: string | null;
  readonly configurations: Readonly<Record<string, unknown>>;
  readonly start_flag?: true;
}

export function toNeutronAgent(agent: AnyAgent): NeutronAgent {
  return {
    id: agent.id,
    agent_type: agent.type,
    binary: agent.binary,
    topic: 'n/a',
    host: agent.host,
    admin_state_up: true,
    start_flag: true,
    alive: agent.alive,
    heartbeat_timestamp: agent.heartbeatAt.toISOString().slice(0, 19).replace('T', ' '),
    availability_zone: agent.zones.join(', '),
    description: agent.description,
    configurations: { chassis_name: agent.chassisName, 'bridge-mappings': agent.bridgeMappings },
  };
}
