// Joins what other extensions add to a unit with the unit's own rows.
import {
  keep,
  ref,
  type Desired,
  type DesiredRow,
  type Entry,
  type Observed,
  type UnitKey,
} from '@ovnkeeper/revision-sync';
import type { Addition, Extension } from './extension.js';
import { isMap } from './table.js';

export function withAddition(desired: Desired, addition: Addition): Desired {
  const { rows = [], amends = [], warnings = [], related, needs } = addition;
  if (rows.length + amends.length + warnings.length === 0 && !related && !needs) return desired;
  return {
    ...desired,
    rows: [...desired.rows.map((row) => amends.reduce(amended, row)), ...rows],
    warnings: [...(desired.warnings ?? []), ...warnings],
    related: () => [...(desired.related?.() ?? []), ...(related?.() ?? [])],
    needs: () => [...(desired.needs?.() ?? []), ...(needs?.() ?? [])],
  };
}

/** Where both have a value, the row's own stands. */
function amended(row: DesiredRow, more: NonNullable<Addition['amends']>[number]): DesiredRow {
  if (row.table !== more.table || row.key !== more.key) return row;
  const values = { ...more.values, ...row.values };
  for (const [column, added] of Object.entries(more.values ?? {})) {
    const own = row.values[column];
    if (isMap(added) && isMap(own)) values[column] = { ...added, ...own };
  }
  return { ...row, values, memberOf: [...(row.memberOf ?? []), ...(more.memberOf ?? [])] };
}

/**
 * Stands in for an extension that could not say what it adds: its fields and its groups' members stay as they are.
 * Undefined if the unit has whole rows of the extension's, which only blocking the unit can keep.
 */
export function keptAddition(
  extension: Extension,
  unit: UnitKey,
  { rows }: Desired,
  { observed, links }: { observed: Observed; links: NonNullable<Extension['links']> },
): Addition | undefined {
  const isItsOwn = ({ table, row, parent, unit: owner }: Entry): boolean =>
    owner !== undefined &&
    (extension.tables ?? []).some(
      (rule) => rule.table === table && rule.unit(row as never, parent) === owner,
    );
  if (observed.ownedBy(unit).some(isItsOwn)) return undefined;

  const amends = rows.flatMap(({ table, key }) => {
    const uuid = observed.find(table, key)?.row._uuid ?? '';
    const memberOf = links.flatMap((link) =>
      observed
        .holders(link.table, link.column, uuid)
        .filter(isItsOwn)
        .map((holder) => ({ holder: ref(holder.table, holder.key ?? ''), column: link.column })),
    );
    const fields = (extension.fields ?? []).filter((each) => each.table === table);
    const kept = fields.map(({ columns = [], keys = {} }) =>
      Object.fromEntries(
        [...columns, ...Object.keys(keys)].map((column) => [
          column,
          keys[column] ? keepAll(keys[column]) : keep(),
        ]),
      ),
    );
    return [{ table, key, memberOf }, ...kept.map((values) => ({ table, key, values }))];
  });
  return { amends };
}

function keepAll(keys: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(keys.map((key) => [key, keep()]));
}
