import { applySync, planSync } from '@ovnkeeper/neutron';
import { MassDeletionError } from '@ovnkeeper/revision-sync';
import { did } from '@ovnkeeper/runtime';
import type { Turn } from '../../context.js';
import { journaled } from '../../shared/journaled.js';
import { logResults } from './log-results.js';

/** What `[ovn] neutron_sync_mode = repair` asks for: one repair of the whole cloud, Neutron's own tables included. */
export async function startUpSync(turn: Turn): Promise<void> {
  const { logger, signal, lock } = turn;
  const plan = await planSync(turn, { mode: 'repair', signal });
  try {
    const { northbound, sql } = await journaled(turn, (journal) =>
      applySync(turn, plan, { wait: true, lock, signal, journal }),
    );
    logResults(logger, northbound, 'the start-up sync');
    for (const { change, error } of sql) {
      const { unit, table, summary } = change;
      if (error === undefined) did(turn, { unit, table, summary }, "repair Neutron's tables");
      else logger.warn({ unit, reason: error }, "cannot repair Neutron's tables");
    }
  } catch (error) {
    if (!(error instanceof MassDeletionError)) throw error;
    logger.error({ reason: error.message }, 'the start-up sync wrote nothing; review it with ovnkeeper-sync');
  }
}
