import { ConflictError } from '@ovnkeeper/ovsdb';
import type { AgentNorthbound } from './replicas.js';

const stampKey = 'neutron:liveness_check_at';
const timeoutMs = 10_000;
/** A stamp further ahead than this came from a broken clock, and must not stop the pings for good. */
const maxSkewMs = 3_600_000;

/** Raises `nb_cfg`, unless anyone has within half of `agent_down_time`. Says whether it did. */
export async function pingChassis(nb: AgentNorthbound, downTimeMs: number, nowMs: number): Promise<boolean> {
  const [global] = nb.rows('NB_Global');
  if (!global) return false;
  const stamp = global.external_ids[stampKey];
  const ageMs = nowMs - parseStamp(stamp ?? '');
  if (ageMs > -maxSkewMs && ageMs < Math.max(Math.floor(downTimeMs / 2000), 1) * 1000) return false;

  // Two quick raises would make healthy chassis look dead, so of two servers that race only one may win.
  const transaction = nb.client.transaction();
  transaction.expect('NB_Global', global._uuid, { external_ids: global.external_ids });
  transaction.increment('NB_Global', global._uuid, 'nb_cfg');
  transaction.setKeys('NB_Global', global._uuid, 'external_ids', { [stampKey]: formatStamp(nowMs) });
  try {
    await transaction.commit({ timeoutMs });
    return true;
  } catch (error) {
    if (error instanceof ConflictError) return false;
    throw error;
  }
}

/** Python's `str(datetime)`: `2026-11-01 12:00:00.123000+00:00`. */
function formatStamp(ms: number): string {
  return new Date(ms).toISOString().replace('T', ' ').replace('Z', '000+00:00');
}

function parseStamp(stamp: string): number {
  return Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(stamp) ? stamp : `${stamp}Z`);
}
