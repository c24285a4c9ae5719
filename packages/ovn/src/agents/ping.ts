import { raiseGeneration } from './generation.js';
import type { AgentNorthbound } from './replicas.js';

const stampKey = 'neutron:liveness_check_at';
/** A stamp further ahead than this came from a broken clock, and must not stop the pings for good. */
const maxSkewMs = 3_600_000;

/** Raises `nb_cfg`, unless anyone has within half of `agent_down_time`. Says whether it did. */
export async function pingChassis(nb: AgentNorthbound, downTimeMs: number, nowMs: number): Promise<boolean> {
  const [global] = nb.rows('NB_Global');
  if (!global) return false;
  const stamp = global.external_ids[stampKey];
  const ageMs = nowMs - parseStamp(stamp ?? '');
  if (ageMs > -maxSkewMs && ageMs < Math.max(Math.floor(downTimeMs / 2000), 1) * 1000) return false;
  return (await raiseGeneration(nb, stampKey, nowMs))?.won ?? false;
}

function parseStamp(stamp: string): number {
  return Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(stamp) ? stamp : `${stamp}Z`);
}
