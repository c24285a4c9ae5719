import type { SyncPlan, SyncReport } from '@ovnkeeper/neutron';

export interface Summary {
  /** How many units were compared. */
  examined: number;
  /** Changes that would make OVN and Neutron agree, withheld ones too. */
  differences: number;
  /** How many units they are in. */
  units: number;
  withheld: number;
  /** Changes in the saved plan that a new plan does not hold. */
  obsolete: number;
  /** Units that cannot be repaired, and faults that a repair cannot mend. */
  problems: number;
  warnings: number;
  /** Changes that were written. */
  repaired: number;
  /** What a repair set out to put right, and did not. */
  leftWrong: number;
}

export function summarize(
  { request, northbound, sql, withheldSql, findings, unknown = [] }: SyncPlan,
  report?: SyncReport,
): Summary {
  const { units, examined } = northbound;
  const sum = <Item>(items: readonly Item[], count: (item: Item) => number | boolean): number =>
    items.reduce((total, item) => total + Number(count(item)), 0);

  const withheld = sum(units, (unit) => unit.withheld.length) + withheldSql.length;
  const planned = sum(units, (unit) => unit.changes.length) + sql.length;
  const faults = sum(findings, ({ severity }) => severity === 'problem');
  const differing = [
    ...units.filter((unit) => unit.changes.length + unit.withheld.length > 0),
    ...sql,
    ...withheldSql,
  ];
  const results = report?.northbound ?? [];
  const sqlFailures = sum(report?.sql ?? [], ({ error }) => error !== undefined);
  return {
    examined: examined - unknown.length,
    differences: planned + withheld,
    units: new Set(differing.map(({ unit }) => unit)).size,
    withheld,
    obsolete: Math.max(0, (request.savedPlan?.changeCount ?? 0) - planned),
    problems: sum(units, (unit) => unit.blocked !== undefined) + faults,
    warnings: sum(units, (unit) => unit.warnings.length) + findings.length - faults,
    repaired:
      sum(results, ({ outcome, changes }) => outcome === 'applied' && changes.length) +
      (report?.sql.length ?? 0) -
      sqlFailures,
    leftWrong: report ? sum(results, ({ outcome }) => outcome !== 'applied') + sqlFailures + faults : 0,
  };
}
