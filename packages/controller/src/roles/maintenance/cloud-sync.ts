import { causesOfDrift, type Finding } from '@ovnkeeper/diagnosis';
import { applySync, planSync } from '@ovnkeeper/neutron';
import { MassDeletionError, type Plan, type UnitPlan } from '@ovnkeeper/revision-sync';
import { pause } from '@ovnkeeper/work-queue';
import type { Turn } from '../../context.js';
import { logResults } from './log-results.js';

const MOST_LOGGED_UNITS = 1000;

/** Compares the whole cloud and, if told to, repairs it. Returns how many resources still differ, and how. */
export async function syncCloud(
  turn: Turn,
  mode: 'log' | 'repair',
): Promise<{ drift: number; findings: Finding[] }> {
  const { logger, signal, lock } = turn;
  await turn.sb.whenReady({ signal });
  const plan = await planSync(turn, { mode, signal });
  const differing = mode === 'log' ? await lasting(turn, plan.northbound) : differingUnits(plan.northbound);
  for (const { unit, name, changes, blocked } of differing.slice(0, MOST_LOGGED_UNITS)) {
    logger.warn({ unit, name, changes, blocked }, 'OVN differs from Neutron');
  }
  for (const { unit, table, summary } of plan.sql)
    logger.warn({ unit, table, summary }, "Neutron's tables need a repair");
  for (const { unit, message } of plan.findings)
    logger.warn({ unit, finding: message }, 'the sync found a fault');
  const problems = plan.findings.filter(({ severity }) => severity === 'problem');
  const found = new Set([...differing, ...plan.sql, ...problems].map(({ unit }) => unit)).size;
  logger.info({ mode, examined: plan.northbound.examined, differing: found }, 'compared OVN with Neutron');
  const findingsOf = (units: readonly UnitPlan[], sql: typeof plan.sql): Finding[] =>
    causesOfDrift({ northbound: { units }, sql, findings: plan.findings }, plan.northbound.examined);
  const unrepaired = { drift: found, findings: findingsOf(differing, plan.sql) };
  if (mode === 'log') return unrepaired;

  try {
    const { northbound, sql } = await applySync(turn, plan, { wait: true, lock, signal });
    logResults(logger, northbound, 'the start-up sync');
    const failed = sql.filter(({ error }) => error !== undefined);
    for (const { change, error } of failed)
      logger.warn({ unit: change.unit, reason: error }, "cannot repair Neutron's tables");
    if (turn.dryRun) return unrepaired;
    const left = new Set(northbound.filter(({ outcome }) => outcome !== 'applied').map(({ unit }) => unit));
    return {
      drift: left.size + failed.length + problems.length,
      findings: findingsOf(
        differing.filter(({ unit }) => left.has(unit)),
        failed.map(({ change }) => change),
      ),
    };
  } catch (error) {
    if (!(error instanceof MassDeletionError)) throw error;
    logger.error({ reason: error.message }, 'the start-up sync wrote nothing; review it with ovnkeeper-sync');
    return unrepaired;
  }
}

function differingUnits({ units }: Plan): UnitPlan[] {
  return units.filter(({ changes, blocked }) => changes.length > 0 || blocked !== undefined);
}

/** Looks again a moment later, because a write that the API had in flight is not drift. */
async function lasting({ sync, settings, signal }: Turn, plan: Plan): Promise<UnitPlan[]> {
  const differing = differingUnits(plan);
  if (differing.length === 0 || differing.length > MOST_LOGGED_UNITS) return differing;
  await pause(settings.ovnkeeper.revision_poll_interval * 1000, signal);
  return differingUnits(
    await sync.plan(
      differing.map(({ unit }) => unit),
      { signal },
    ),
  );
}
