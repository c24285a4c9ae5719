import {
  connectDatabase,
  DatabaseError,
  dryDatabase,
  probeDatabase,
  type Database,
  type DatabaseProblem,
} from '@ovnkeeper/neutron';
import type { Databases } from '@ovnkeeper/runtime';
import { pause, Wakeup } from '@ovnkeeper/work-queue';
import type { Context } from '../context.js';

const CONNECT_EVERY_MS = 1000;
const PROBE_EVERY_MS = 2000;
const PROBE_WHILE_DOWN_MS = 500;
const LEAST_GAP_MS = 100;
/** Such a database answers, but what it says may be old or misread. One that is away misleads nobody. */
const STOPS_WRITES: readonly DatabaseProblem['kind'][] = ['schema', 'read-only', 'not-primary'];

/** Opens Neutron's database and keeps watch on it, so that queues wait for it instead of failing. */
export class SqlConnection {
  readonly #basics: Pick<Context, 'settings' | 'logger' | 'dryRun'>;
  readonly #databases: Databases;
  readonly #probeNow = new Wakeup();
  #problem: DatabaseProblem | undefined;

  constructor(basics: Pick<Context, 'settings' | 'logger' | 'dryRun'>, databases: Databases) {
    this.#basics = basics;
    this.#databases = databases;
  }

  /** Looks now, rather than at the next probe. */
  check(): void {
    this.#probeNow.ring();
  }

  /** Resolves after the first probe, so that no work starts on a database that is unfit for it. */
  async open(signal: AbortSignal): Promise<Database> {
    const { logger, dryRun } = this.#basics;
    const db = await this.#connect(signal);
    const closed = new AbortController();
    this.#databases.closeAtEnd(() => {
      closed.abort();
      return db.destroy();
    });
    await this.#probe(db, signal);
    void this.#watch(db, closed.signal);
    return dryRun ? dryDatabase(db, (fields, message) => logger.info(fields, message)) : db;
  }

  async #connect(signal: AbortSignal): Promise<Database> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return await connectDatabase(this.#basics.settings);
      } catch (error) {
        if (!(error instanceof DatabaseError && error.reason === 'unreachable')) throw error;
        const problem = error.message;
        if (problem !== this.#databases.problemOf('sql'))
          this.#basics.logger.warn({ problem }, 'waiting for the SQL database');
        this.#databases.report('sql', problem);
        await pause(CONNECT_EVERY_MS, signal);
      }
    }
  }

  async #watch(db: Database, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await pause(LEAST_GAP_MS, signal);
      await this.#probeNow.wait(signal, this.#problem ? PROBE_WHILE_DOWN_MS : PROBE_EVERY_MS);
      if (!signal.aborted) await this.#probe(db, signal);
    }
  }

  async #probe(db: Database, signal: AbortSignal): Promise<void> {
    const { logger, dryRun } = this.#basics;
    const problem = await probeDatabase(db, { writes: !dryRun, isRepeated: true });
    if (signal.aborted) return;
    const wasStopped = this.#databases.writesStopped !== undefined;
    // Only a probe that finds nothing wrong shows that the cause has gone.
    const stopsWrites = problem !== undefined && (wasStopped || STOPS_WRITES.includes(problem.kind));
    const fields = { problem: problem?.message };
    if (stopsWrites && !wasStopped)
      logger.error(fields, 'the SQL database cannot be trusted; writing nothing until it can');
    else if (problem && !this.#problem) logger.warn(fields, 'lost the SQL database; waiting for it');
    else if (!problem && this.#problem) logger.info({}, 'the SQL database is back');
    this.#problem = problem;
    this.#databases.report('sql', problem?.message, { stopsWrites });
  }
}
