// Neutron added its markers over the years, and not every old row got one.
import type { DesiredRow, Entry, Observed } from '@ovnkeeper/revision-sync';
import { externalId } from '../resources/names.js';

/** Only Neutron writes these, so a row that has one is its own, whatever else has been added or lost. */
const NEUTRONS_KEYS = [externalId.revision, externalId.subnetId];

/** The row is another project's, by its marks. */
export function hasForeignMarks(row: { external_ids: Readonly<Record<string, string>> }): boolean {
  if (NEUTRONS_KEYS.some((key) => key in row.external_ids)) return false;
  return Object.keys(row.external_ids).some((key) => !key.startsWith('neutron:'));
}

/**
 * The row that `desired` stands for: the one with its key, or else an unmarked one on the same parent
 * among `doingItsJob`, which is asked only then. Of several, `worth` decides, and never the order in which they arrived.
 */
export function presentRow<Row extends { external_ids: Readonly<Record<string, string>> }>(
  { table, key, parent }: Pick<DesiredRow, 'table' | 'key' | 'parent'>,
  observed: Observed,
  doingItsJob: () => readonly Entry<Row>[],
  worth: (entry: Entry<Row>) => number = () => 0,
): Entry<Row> | undefined {
  return (
    observed.find<Row>(table, key) ??
    doingItsJob()
      .toSorted((left, right) => worth(right) - worth(left) || (left.row._uuid < right.row._uuid ? -1 : 1))
      .find((each) => !each.unit && each.parent?.key === parent?.key && !hasForeignMarks(each.row))
  );
}

/** Makes `desired` take over such an unmarked row, where it would otherwise become its twin. */
export function adopting<Row extends { external_ids: Readonly<Record<string, string>> }>(
  desired: DesiredRow,
  observed: Observed,
  doingItsJob: () => readonly Entry<Row>[],
): DesiredRow {
  const present = presentRow(desired, observed, doingItsJob);
  return present && !present.unit ? { ...desired, uuid: present.row._uuid } : desired;
}
