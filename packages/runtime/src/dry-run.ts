// A dry run is enforced where writes leave the process, so that no controller has to remember it.
import type { Logger } from '@ovnkeeper/ovsdb';
import { Reconciler, type ApplyOptions, type Plan, type Report } from '@ovnkeeper/revision-sync';
import { ExpiringMap } from '@ovnkeeper/work-queue';
import { createHash } from 'node:crypto';
import type { BaseContext } from './controller.js';
import { withFields } from './logging.js';

type Options = ConstructorParameters<typeof Reconciler>[0];

const REPEAT_AFTER_MS = 600_000;

/** What is never written is found again by each sweep, so a line that starts with "would" is not repeated at once. */
export function dryLogger(logger: Logger): Logger {
  const logged = new ExpiringMap<true>(REPEAT_AFTER_MS);
  const info: Logger['info'] = (fields, message) => {
    if (!message.startsWith('would ')) return logger.info(fields, message);
    const text = JSON.stringify([message, fields], (_key, value: unknown) =>
      typeof value === 'bigint' ? String(value) : value,
    );
    const digest = createHash('sha256').update(text).digest('base64');
    if (logged.get(digest)) return;
    logged.set(digest, true);
    logger.info(fields, message);
  };
  return { ...withFields(logger, {}), info };
}

/**
 * A reconciler that in a dry run logs its plans.
 * @internal
 */
export function reconcilerFor(
  { logger, dryRun }: Pick<BaseContext, 'logger' | 'dryRun'>,
  options: Options,
): Reconciler {
  return dryRun ? new DryReconciler(options, logger) : new Reconciler(options);
}

/** Logs a plan in its own terms, and does not try again when it finds that nothing has changed. */
class DryReconciler extends Reconciler {
  readonly #logger: Logger;

  constructor(options: Options, logger: Logger) {
    super(options);
    this.#logger = logger;
  }

  override async apply(plan: Plan, options: ApplyOptions = {}): Promise<Report> {
    for (const { unit, name, changes, blocked } of await this.rehearse(plan, options)) {
      if (changes.length > 0 && blocked === undefined)
        this.#logger.info({ unit, name, changes }, 'would repair a resource in OVN');
    }
    return { units: [] };
  }

  override repair(plan: Plan, options?: ApplyOptions): Promise<Report> {
    return this.apply(plan, options);
  }
}
