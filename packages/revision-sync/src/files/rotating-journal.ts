import { rename, stat } from 'node:fs/promises';
import { Journal } from './journal.js';

export interface RotationOptions {
  path: string;
  /** A file that has reached this size becomes `path.1`, that one `path.2`, and so on. */
  bytes: number;
  /** How many earlier files are kept. */
  backups: number;
}

/**
 * A journal for a process that keeps writing. Each file is a whole journal, and no repair is split between two.
 * @internal
 */
export class RotatingJournal {
  readonly #options: RotationOptions;
  #current: { journal: Journal; inode: number } | undefined;
  #users = 0;
  #lastCall: Promise<unknown> = Promise.resolve();

  constructor(options: RotationOptions) {
    this.#options = options;
  }

  /** Several may use it at once. */
  async use<Result>(work: (journal: Journal) => Promise<Result>): Promise<Result> {
    const journal = await this.#inTurn(async () => {
      if (this.#users === 0) await this.#rotateIfDue();
      const { path } = this.#options;
      this.#current ??= { journal: await Journal.open(path), inode: (await stat(path)).ino };
      this.#users++;
      return this.#current.journal;
    });
    try {
      return await work(journal);
    } finally {
      this.#users--;
    }
  }

  /** The next use opens it again. */
  close(): Promise<void> {
    return this.#inTurn(() => this.#close());
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastCall.then(work);
    this.#lastCall = result.catch(() => {});
    return result;
  }

  async #close(): Promise<void> {
    const journal = this.#current?.journal;
    this.#current = undefined;
    await journal?.close();
  }

  async #rotateIfDue(): Promise<void> {
    const { path, bytes, backups } = this.#options;
    // A file that has not been opened may be no journal, and must not be moved.
    if (!this.#current) return;
    const file = await stat(path).catch(unlessAbsent);
    // Someone else has taken it away, to keep it or to undo it.
    if (file?.ino !== this.#current.inode || file.size === 0) return this.#close();
    if (file.size < bytes) return;
    await this.#close();
    for (let age = backups - 1; age > 0; age--)
      await rename(`${path}.${age}`, `${path}.${age + 1}`).catch(unlessAbsent);
    await rename(path, `${path}.1`);
  }
}

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}
