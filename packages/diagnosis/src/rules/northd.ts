import { setTimeout as delay } from 'node:timers/promises';
import type { Finding } from '../finding.js';
import type { Inspector } from '../state/inspector.js';
import { counted } from '../words.js';

export interface NorthdOptions {
  /** How long ovn-northd may take to catch up before it counts as behind. Default 5 s. */
  waitMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

export const DEFAULT_WAIT_MS = 5000;
export const POLL_MS = 100;
export const NORTHD_ADVICE =
  'No change takes effect until ovn-northd runs and reaches both databases: ovn-appctl -t ovn-northd status';

export async function northdFindings(
  inspector: Inspector,
  { waitMs = DEFAULT_WAIT_MS, signal }: NorthdOptions = {},
): Promise<Finding[]> {
  const hosts = await inspector.hosts();
  const asked = hosts.generations()?.nb ?? 0;
  const isBehind = (): boolean => (hosts.generations()?.sb ?? -1) < asked;
  const deadline = performance.now() + waitMs;
  while (isBehind() && performance.now() < deadline) await delay(POLL_MS, undefined, { signal });
  if (!isBehind()) return [];

  const [generations, now] = [hosts.generations(), hosts.now()];
  const misjudged = now.agents.filter((agent) => !agent.alive && !now.isDead(agent)).length;
  const message = generations
    ? `ovn-northd is behind: NB is at generation ${generations.nb}, and SB at ${generations.sb}`
    : 'ovn-northd has not made the NB_Global row';
  const symptom =
    misjudged > 0 ? `. That is why ${counted(misjudged, 'agent seems', 'agents seem')} dead` : '';
  return [{ code: 'northd-behind', severity: 'critical', message: message + symptom, advice: NORTHD_ADVICE }];
}
