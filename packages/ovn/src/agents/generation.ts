// A generation is a value of `NB_Global.nb_cfg`. Each chassis reports the latest one that it has applied.
import { ConflictError, type Integer } from '@ovnkeeper/ovsdb';
import type { AgentNorthbound } from './replicas.js';

const timeoutMs = 10_000;

/** @internal */
export interface Raised {
  /** `nb_cfg` after the attempt: ours, or that of whoever came first. */
  generation: Integer;
  /** If false, another writer's raise came first, which may even have been before this call. */
  won: boolean;
}

/**
 * Raises `nb_cfg` from the value that the replica shows, and notes the time under `stampKey`. Two quick
 * raises would make healthy chassis look dead, so of two writers that race only one wins.
 * Undefined if there is no `NB_Global`.
 *
 * @internal
 */
export async function raiseGeneration(
  nb: AgentNorthbound,
  stampKey: string,
  nowMs: number,
): Promise<Raised | undefined> {
  const [seen] = nb.rows('NB_Global');
  if (!seen) return undefined;
  const transaction = nb.client.transaction();
  transaction.expect('NB_Global', seen._uuid, { nb_cfg: seen.nb_cfg });
  transaction.increment('NB_Global', seen._uuid, 'nb_cfg');
  transaction.setKeys('NB_Global', seen._uuid, 'external_ids', { [stampKey]: formatStamp(nowMs) });
  let won = true;
  try {
    await transaction.commit({ timeoutMs });
  } catch (error) {
    if (!(error instanceof ConflictError)) throw error;
    won = false;
  }
  // The server sends its updates ahead of any answer, so a loser's replica already shows the winner's raise.
  const [present] = nb.rows('NB_Global');
  return present && { generation: present.nb_cfg, won };
}

/** Python's `str(datetime)`: `2026-11-01 12:00:00.123000+00:00`. */
function formatStamp(ms: number): string {
  return new Date(ms).toISOString().replace('T', ' ').replace('Z', '000+00:00');
}
