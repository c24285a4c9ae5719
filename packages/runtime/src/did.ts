import type { Logger } from '@ovnkeeper/ovsdb';

const PAST_TENSE = {
  add: 'added',
  bind: 'bound',
  change: 'changed',
  clear: 'cleared',
  create: 'created',
  delete: 'deleted',
  move: 'moved',
  raise: 'raised',
  record: 'recorded',
  remove: 'removed',
  repair: 'repaired',
  send: 'sent',
  set: 'set',
  update: 'updated',
  write: 'wrote',
} as const;

/** A write, as an order: "delete a port". */
export type Action = `${keyof typeof PAST_TENSE} ${string}`;

/**
 * Logs a write: "deleted a port", or in a dry run "would delete a port". Returns whether it really
 * happened, so that a counter of changes does not rise in a dry run.
 *
 * @example
 * if (did(turn, { port: id }, 'delete a port')) deleted++;
 */
export function did(
  { logger, dryRun }: { readonly logger: Logger; readonly dryRun: boolean },
  fields: object,
  action: Action,
): boolean {
  const past = action.replace(/^\w+/, (verb) => PAST_TENSE[verb as keyof typeof PAST_TENSE] ?? `did ${verb}`);
  logger.info(fields, dryRun ? `would ${action}` : past);
  return !dryRun;
}
