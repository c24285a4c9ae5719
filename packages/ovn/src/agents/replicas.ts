import type { Monitored, Replica } from '@ovnkeeper/ovsdb';
import type { Northbound } from '../generated/northbound.js';
import type { Southbound } from '../generated/southbound.js';

/** What the replicas of an AgentCache must monitor. */
export const agentColumns = {
  northbound: { NB_Global: ['nb_cfg', 'external_ids'] },
  southbound: {
    SB_Global: ['external_ids'],
    Chassis: ['name', 'hostname', 'other_config'],
    Chassis_Private: ['name', 'chassis', 'nb_cfg', 'nb_cfg_timestamp', 'external_ids'],
  },
} as const;

type SouthboundRows = Monitored<Southbound, typeof agentColumns.southbound>;

export type AgentNorthbound = Replica<Monitored<Northbound, typeof agentColumns.northbound>, Northbound>;
export type AgentSouthbound = Replica<SouthboundRows, Southbound>;
export type ChassisRow = SouthboundRows['Chassis'];
export type PrivateRow = SouthboundRows['Chassis_Private'];
