import type { Observed } from '@ovnkeeper/revision-sync';
import type { Cloud } from './open-cloud.js';

/**
 * Lets `use` look at NB, which a scoped cloud then need not download. See `Reconciler.examine`.
 * @internal
 */
export async function examine<Result>(
  { sync, scoped }: { sync: Pick<Cloud['sync'], 'observe'>; scoped?: Cloud['scoped'] },
  use: (observed: Observed) => Result | Promise<Result>,
  options?: { anew?: boolean },
): Promise<Result> {
  return scoped ? scoped.sync.examine(use, options) : use(await sync.observe());
}
