import { chassisFacts } from '../chassis.js';
import {
  controllerDescriptionKey,
  hostAgentKinds,
  vpnAgentKind,
  type Agent,
  type AgentState,
  type AnyAgent,
  type HostAgentKind,
} from './agent.js';
import type { ChassisRow, PrivateRow } from './replicas.js';

type Kind = HostAgentKind | typeof vpnAgentKind;

interface Progress {
  readonly counter: number;
  readonly heartbeatMs: number;
  /** Until when it counts as alive, however far behind it is. */
  readonly aliveUntilMs: number;
  /** It was behind when first seen, and has not moved since. */
  readonly unheard?: true;
}

interface HostAgent extends Progress {
  readonly id: string;
  readonly kind: Kind;
}

/** The last that was seen of one chassis. It outlives the rows. */
export interface Sighting {
  readonly row: PrivateRow;
  readonly chassis: ChassisRow | undefined;
  readonly removed: boolean;
  readonly controller: Progress;
  readonly hostAgents: readonly HostAgent[];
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
    hostAgents: kindsOn(row).map((kind) => sightHostAgent(row, kind, controller, previous, nowMs)),
  };
}

function kindsOn({ external_ids: ids }: PrivateRow): Kind[] {
  const runs = ({ idKey }: Kind): boolean => Boolean(ids[idKey]);
  return [...Object.values(hostAgentKinds).filter(runs).slice(0, 1), ...[vpnAgentKind].filter(runs)];
}

/** These agents keep no time of their own, so they take ovn-controller's whenever their counter moves. */
function sightHostAgent(
  { external_ids: ids }: PrivateRow,
  kind: Kind,
  controller: Progress,
  earlier: Sighting | undefined,
  nowMs: number,
): HostAgent {
  const id = ids[kind.idKey]!;
  const previous = earlier?.hostAgents.find((agent) => agent.id === id && agent.kind === kind);
  const counter = Number(ids[kind.counterKey]) || 0;
  const fresh = { ...controller, counter, id, kind };
  if (previous) return previous.counter === counter ? previous : fresh;

  // Seen for the first time and already behind, it may have been silent for months.
  const lag = controller.counter - counter;
  if (lag <= 0) return fresh;
  const answerBy = Math.min(
    Math.min(controller.heartbeatMs, nowMs) + answerWindowMs,
    controller.aliveUntilMs,
  );
  return { ...fresh, unheard: true, aliveUntilMs: lag > plausibleLag ? 0 : answerBy };
}

/** The chassis' ovn-controller, then its other agents. */
export function agentsOf(sighting: Sighting, generation: number, nowMs: number): AnyAgent[] {
  const { row, chassis, removed, controller, hostAgents } = sighting;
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
  const others = hostAgents.map((hostAgent): AnyAgent => {
    const { id, kind } = hostAgent;
    const description = row.external_ids[kind.descriptionKey] ?? '';
    // Unlike MetadataAgent.alive, upstream's OVNVPNAgent does not ask after its controller.
    const state = first.alive || kind === vpnAgentKind ? stateOf(hostAgent) : first.state;
    return { ...first, id, type: kind.type, binary: kind.binary, description, ...health(hostAgent, state) };
  });
  return [first, ...others];
}
