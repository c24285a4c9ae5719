import type { Journal } from '@ovnkeeper/revision-sync';
import type { Context } from '../context.js';

/** Runs `write` with the server's journal, if it keeps one. If that cannot be opened, nothing is written. */
export function journaled<Result>(
  { journal }: Pick<Context, 'journal'>,
  write: (journal: Journal | undefined) => Promise<Result>,
): Promise<Result> {
  return journal ? journal.use(write) : write(undefined);
}
