import type { Logger } from '@ovnkeeper/ovsdb';
import type { UnitResult } from '@ovnkeeper/revision-sync';

export function logResults(logger: Logger, results: readonly UnitResult[], by: string): void {
  for (const { unit, name, outcome, changes, reason } of results) {
    if (outcome === 'applied') logger.info({ unit, name, by, changes }, 'repaired a resource in OVN');
    else if (outcome === 'deferred') logger.debug({ unit, name, by }, 'a resource waits for its own writer');
    else logger.warn({ unit, name, by, reason }, 'cannot repair a resource in OVN');
  }
}
