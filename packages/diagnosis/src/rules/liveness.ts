import { setTimeout as delay } from 'node:timers/promises';
import { savedOf } from '@ovnkeeper/neutron';
import type { AnyAgent } from '@ovnkeeper/ovn';
import type { Finding, Skipped } from '../finding.js';
import { isController, type Hosts } from '../state/hosts.js';
import type { Inspector } from '../state/inspector.js';
import { counted } from '../words.js';
import { northdFindings, POLL_MS, type NorthdOptions } from './northd.js';

export interface LivenessOptions extends NorthdOptions {
  /** Ping the chassis, which is a write to `NB_Global`. A silent one takes up to `agent_down_time` to count as dead. */
  ping?: boolean | undefined;
  /** Hears that silent agents are being waited for, and for how long at most. */
  onWait?: ((agents: number, longestMs: number) => void) | undefined;
}

/** Agents spread their answers over ten seconds. */
const ANSWER_MS = 15_000;

/** Brings what is known of northd and the agents up to date. `unknown` says why not every agent could be judged, and `unheard` which chassis. */
export async function settleLiveness(
  inspector: Inspector,
  options: LivenessOptions,
): Promise<{ northd: Finding[]; unknown: Skipped | undefined; unheard: string[] }> {
  const { ping, signal, onWait } = options;
  const hosts = await inspector.hosts();
  const downTimeMs = inspector.sources.settings.DEFAULT.agent_down_time * 1000;
  if (ping) await hosts.cache.ping();
  let northd = await northdFindings(inspector, options);
  if (ping && northd.length === 0) {
    await awaitAnswers(hosts, downTimeMs + ANSWER_MS, options);
    northd = await northdFindings(inspector, options);
  }
  if (northd.length > 0)
    return { northd, unknown: { check: 'liveness', reason: 'no ping gets past ovn-northd' }, unheard: [] };

  await hosts.cache.settle({
    ...(signal && { signal }),
    onWait: ({ length }) => onWait?.(length, ANSWER_MS),
  });
  const now = hosts.now();
  const isCopy = savedOf(inspector.sources.settings) !== undefined;
  const isJudged = (agent: AnyAgent): boolean =>
    now.isDead(agent) ||
    (ping && agent.lag === 0) ||
    (!isCopy && Date.now() - agent.heartbeatAt.getTime() < downTimeMs);
  const unheard = now.agents.filter((agent) => isController(agent) && !isJudged(agent)).map(({ id }) => id);
  const { length } = unheard;
  const reason = isCopy
    ? 'a copy shows only the chassis that had missed pings when it was saved'
    : `${counted(length, 'chassis has', 'chassis have')} answered no ping lately, so a crash there or of ovn-northd would not show`;
  return { northd, unknown: length > 0 ? { check: 'liveness', reason } : undefined, unheard };
}

/** One missed ping is forgiven, so a silent agent is pinged again as soon as that is allowed. */
async function awaitAnswers(
  hosts: Hosts,
  longestMs: number,
  { signal, onWait }: LivenessOptions,
): Promise<void> {
  const deadline = performance.now() + longestMs;
  const silent = (): string[] =>
    hosts.cache.listAll().flatMap(({ id, alive, lag }) => (alive && lag > 0 ? id : []));
  let awaited = silent();
  for (let polls = 1; awaited.length > 0 && performance.now() < deadline; polls++) {
    if (polls * POLL_MS === 2000) onWait?.(awaited.length, longestMs);
    await delay(POLL_MS, undefined, { signal });
    const still = new Set(silent());
    awaited = awaited.filter((id) => still.has(id));
    if (awaited.length > 0) await hosts.cache.ping();
  }
}
