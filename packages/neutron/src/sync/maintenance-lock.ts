import type { Northbound } from '@ovnkeeper/ovn';
import type { Client } from '@ovnkeeper/ovsdb';

/** Upstream's own lock, so that its maintenance worker and ours never work at once. */
export const MAINTENANCE_LOCK = 'ovn_db_inconsistencies_periodics';

const ANSWER_MS = 5000;

/** OVSDB tells only those who ask for a lock, so this asks, and withdraws as soon as the answer is in. */
export async function isMaintenanceLockHeld(
  client: Client<Northbound>,
  signal?: AbortSignal,
): Promise<boolean> {
  const withdraw = new AbortController();
  const held = client
    .whileLocked(MAINTENANCE_LOCK, () => Promise.resolve(false), withdraw.signal)
    .catch(() => true);
  try {
    // The first round trip may leave ahead of the request; the second cannot.
    for (let trips = 0; trips < 2; trips++) await client.barrier({ signal, timeoutMs: ANSWER_MS });
  } finally {
    withdraw.abort();
  }
  return held;
}
