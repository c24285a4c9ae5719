import { chassisFacts } from '../chassis.js';
import {
  controllerDescriptionKey,
  hostAgentKinds,
  type Agent,
  type AgentState,
  type HostAgentKind,
} from './agent.js';
import type { ChassisRow, PrivateRow } from './replicas.js';

interface Progress {
  readonly counter: number;
  readonly heartbeatMs: number;
  /** Until when it counts as alive, however far behind it is. */
  readonly aliveUntilMs: number;
  /** It was behind when first seen, and has not moved since. */
  readonly unheard?: true;
}

/** The last that was seen of one chassis. It outlives the rows. */
export interface Sighting {
  readonly row: PrivateRow;
  readonly chassis: ChassisRow | undefined;
  readonly removed: boolean;
  readonly controller: Progress;
  readonly hostAgent: (Progress & { readonly id: string; readonly kind: HostAgentKind }) | undefined;
}

/** Agents spread their answers to a ping over ten seconds. */
const answerWindowMs = 15_000;
/** More generations than a burst of pings and live migrations brings within that window. */
const plausibleLag = 10;
const latestDateMs = Date.UTC(9999, 0);
const unknownHost = '("Chassis" register deleted)';

export function sight(
  row: PrivateRow,
  chassis: ChassisRow | undefined,
  previous: Sighting | undefined,
  downTimeMs: number,
  nowMs: number,
): Sighting {
  const heartbeatMs = Math.min(Math.max(Number(row.nb_cfg_timestamp), 0), latestDateMs);
  const controller = { counter: Number(row.nb_cfg), heartbeatMs, aliveUntilMs: heartbeatMs + downTimeMs };
  return {
    row,
    chassis: chassis ?? previous?.chassis,
    removed: !chassis,
    controller,
    hostAgent: sightHostAgent(row, controller, previous?.hostAgent, nowMs),
  };
}

/** These agents keep no time of their own, so they take ovn-controller's whenever their counter moves. */
function sightHostAgent(
  { external_ids: ids }: PrivateRow,
  controller: Progress,
  previous: Sighting['hostAgent'],
  nowMs: number,
): Sighting['hostAgent'] {
  const kind = Object.values(hostAgentKinds).find(({ idKey }) => ids[idKey]);
  const id = kind && ids[kind.idKey];
  if (!id) return undefined;
  const counter = Number(ids[kind.counterKey]) || 0;
  const fresh = { ...controller, counter, id, kind };
  if (previous?.id === id) return previous.counter === counter ? previous : fresh;

  // Seen for the first time and already behind, it may have been silent for months.
  const lag = controller.counter - counter;
  if (lag <= 0) return fresh;
  const answerBy = Math.min(
    Math.min(controller.heartbeatMs, nowMs) + answerWindowMs,
    controller.aliveUntilMs,
  );
  return { ...fresh, unheard: true, aliveUntilMs: lag > plausibleLag ? 0 : answerBy };
}

/** The chassis' ovn-controller, then its other agent if it has one. */
export function agentsOf(sighting: Sighting, generation: number, nowMs: number): Agent[] {
  const { row, chassis, removed, controller, hostAgent } = sighting;
  const facts = chassis && chassisFacts(chassis);
  const stateOf = ({ counter, aliveUntilMs }: Progress): AgentState => {
    if (removed) return 'removed';
    if (generation - counter <= 1) return 'current';
    return nowMs < aliveUntilMs ? 'behind' : 'dead';
  };
  const health = (
    progress: Progress,
    state: AgentState,
  ): Pick<Agent, 'heartbeatAt' | 'unheard' | 'lag' | 'state' | 'alive'> => ({
    heartbeatAt: new Date(progress.heartbeatMs),
    ...(progress.unheard && state !== 'current' && { unheard: true }),
    lag: Math.max(generation - progress.counter, 0),
    state,
    alive: state === 'current' || state === 'behind',
  });

  const first: Agent = {
    id: row.name,
    type: facts?.isGateway ? 'OVN Controller Gateway agent' : 'OVN Controller agent',
    binary: 'ovn-controller',
    host: chassis?.hostname ?? unknownHost,
    chassisName: row.name,
    zones: facts?.zones ?? [],
    bridgeMappings: chassis?.other_config['ovn-bridge-mappings'] ?? '',
    description: row.external_ids[controllerDescriptionKey] ?? '',
    replacedBy: undefined,
    ...health(controller, stateOf(controller)),
  };
  if (!hostAgent) return [first];

  const { id, kind } = hostAgent;
  const description = row.external_ids[kind.descriptionKey] ?? '';
  const state = first.alive ? stateOf(hostAgent) : first.state;
  return [
    first,
    { ...first, id, type: kind.type, binary: kind.binary, description, ...health(hostAgent, state) },
  ];
}
