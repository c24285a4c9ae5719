import type { AgentReport, Recorded } from '@ovnkeeper/neutron';

/** A heartbeat that is this late harms nothing: agents count as dead after 75 s by default. */
const GATHER_MS = 1000;
export const REPORTS_PER_BATCH = 250;

type Write = (reports: readonly AgentReport[]) => Promise<PromiseSettledResult<Recorded>[]>;

interface Waiting {
  report: AgentReport;
  resolve(recorded: Recorded): void;
  reject(reason: unknown): void;
}

/** Gathers reports so that many share a few statements. Batches are written one after another. */
export class ReportBatcher {
  readonly #write: Write;
  #waiting: Waiting[] = [];
  #timer: NodeJS.Timeout | undefined;
  #lastWrite: Promise<void> = Promise.resolve();
  #writeQueued = false;

  constructor(write: Write) {
    this.#write = write;
  }

  /** An urgent report waits only for the batch that is being written. */
  add(report: AgentReport, urgent: boolean): Promise<Recorded> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ report, resolve, reject });
      if (urgent || this.#waiting.length >= REPORTS_PER_BATCH) void this.flush();
      else this.#timer ??= setTimeout(() => void this.flush(), GATHER_MS);
    });
  }

  /** Resolves once every report that was added before has been written, or has failed. */
  flush(): Promise<void> {
    if (!this.#writeQueued) {
      this.#writeQueued = true;
      this.#lastWrite = this.#lastWrite.then(() => this.#writeWaiting());
    }
    return this.#lastWrite;
  }

  async #writeWaiting(): Promise<void> {
    const batch = this.#waiting;
    this.#waiting = [];
    this.#writeQueued = false;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (batch.length === 0) return;
    try {
      const outcomes = await this.#write(batch.map(({ report }) => report));
      for (const [index, outcome] of outcomes.entries()) {
        if (outcome.status === 'fulfilled') batch[index]?.resolve(outcome.value);
        else batch[index]?.reject(outcome.reason);
      }
    } catch (error) {
      for (const waiting of batch) waiting.reject(error);
    }
  }
}
