// A row's stamp is the revision that its resource had when the row was written.
import type { Observed } from '@ovnkeeper/revision-sync';
import { externalId, unitKey } from './names.js';

interface Stamped {
  readonly external_ids: Readonly<Record<string, string>>;
}

/** The stamp that OVN has for the resource with this id, or NaN. */
export type StampOf = (id: string) => number;

/** NaN without a row, or for a row without a stamp. @internal */
export function stampOn(row: Stamped | undefined): number {
  return Number(row?.external_ids[externalId.revision]);
}

/** For ports and floating IPs. */
export function stampsIn(observed: Observed): StampOf {
  return (id) => {
    const port = observed.find<Stamped>('Logical_Switch_Port', id);
    const entries = port ? [port] : observed.ownedBy(unitKey('floatingIp', id));
    const stamps = entries
      .map(({ row }) => stampOn(row as unknown as Stamped))
      .filter((stamp) => !Number.isNaN(stamp));
    return stamps.length > 0 ? Math.max(...stamps) : NaN;
  };
}
