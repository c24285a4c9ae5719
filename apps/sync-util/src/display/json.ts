// The output of `--format json`. Fields may be added within a version, never changed.
import type { SqlChange, SyncReport } from '@ovnkeeper/neutron';
import type { UndoResult } from '@ovnkeeper/revision-sync';
import type { ShownPlan } from '../shown-plan.js';
import { summarize } from '../summary.js';
import { tallyOf } from './tally.js';

export function summaryJson(plan: ShownPlan, report: SyncReport | undefined): object {
  return {
    version: 1,
    mode: plan.request.mode,
    release: plan.release,
    summary: summarize(plan, report),
    kinds: tallyOf(plan),
  };
}

export function planJson(plan: ShownPlan, report: SyncReport | undefined): object {
  const errors = new Map(report?.sql.map(({ change, error }) => [change, error]));
  const sql = (change: SqlChange): object => {
    const { unit, name, kind, table, summary } = change;
    return { unit, name, kind, table, summary, error: errors.get(change) };
  };
  return {
    version: 1,
    mode: plan.request.mode,
    release: plan.release,
    summary: summarize(plan, report),
    units: plan.northbound.units.map(({ unit, name, changes, withheld, warnings, blocked, recent }) => ({
      unit,
      name,
      changes,
      withheld,
      warnings,
      blocked,
      recent,
    })),
    sql: plan.sql.map(sql),
    withheldSql: plan.withheldSql.map(sql),
    findings: plan.findings,
    oldForms: plan.oldForms,
    results: report?.northbound.map(({ unit, name, outcome, reason }) => ({ unit, name, outcome, reason })),
  };
}

export function undoJson(results: readonly UndoResult[], cutOff: boolean): object {
  return { version: 1, mode: 'undo', cutOff, results };
}
