import type { Database } from '@ovnkeeper/neutron';
import type { Logger } from '@ovnkeeper/ovsdb';
import { describeError } from '@ovnkeeper/service';
import { endsWithin, Wakeup } from '@ovnkeeper/work-queue';
import { sql } from 'kysely';

const PROBE_EVERY_MS = 2000;
const PROBE_WHILE_DOWN_MS = 500;
const PROBE_TIMEOUT_MS = 15_000;

/** Knows whether the database answers, so that queues can wait for it instead of failing. */
export class SqlHealth {
  /** Why the database cannot be used, if it cannot. */
  problem: string | undefined;
  readonly #doubt = new Wakeup();

  /** Looks now, rather than at the next probe. */
  check(): void {
    this.#doubt.ring();
  }

  async run(db: Database, logger: Logger, onChange: () => void, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const problem = await probe(db);
      if (signal.aborted) return;
      if (problem && !this.problem) logger.warn({ problem }, 'lost the SQL database; waiting for it');
      if (!problem && this.problem) logger.info({}, 'the SQL database is back');
      this.problem = problem;
      onChange();
      await this.#doubt.wait(signal, problem ? PROBE_WHILE_DOWN_MS : PROBE_EVERY_MS);
    }
  }
}

async function probe(db: Database): Promise<string | undefined> {
  try {
    // A table, since a Galera node that has left its cluster still answers `select 1`.
    const answer = sql`select 1 from ovn_hash_ring limit 1`.execute(db);
    return (await endsWithin(PROBE_TIMEOUT_MS, answer)) ? undefined : 'no answer';
  } catch (error) {
    return describeError(error);
  }
}
