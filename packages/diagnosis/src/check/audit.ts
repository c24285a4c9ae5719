import { planSync, type Cloud } from '@ovnkeeper/neutron';
import { differs, type Change, type UnitKey, type UnitPlan } from '@ovnkeeper/revision-sync';
import type { Finding } from '../finding.js';
import { driftFindings, REPAIR, type Audit } from '../rules/drift.js';
import { counted } from '../words.js';

/** Fewer are each worth a line, whatever share of a small cloud they are. */
const MASS = 20;

export async function auditFindings(
  cloud: Cloud,
  pause: () => Promise<void>,
  signal: AbortSignal | undefined,
): Promise<Finding[]> {
  const plan = await planSync(cloud, { mode: 'log', signal });
  let { units } = plan.northbound;
  const recent = units.filter((each) => each.recent).map(({ unit }) => unit);
  if (recent.length > 0) {
    await pause();
    units = [...units.filter((each) => !each.recent), ...(await cloud.sync.plan(recent, { signal })).units];
  }
  return causesOfDrift({ ...plan, northbound: { units } }, plan.northbound.examined);
}

/** The findings of a whole audit. Units that differ only because another's row is missing are counted with that one. @internal */
export function causesOfDrift(audit: Audit, examined: number): Finding[] {
  const differing = audit.northbound.units.filter(differs);
  if (differing.length > MASS && differing.length > examined / 2) {
    const message = `${differing.length} of ${examined} resources differ: NB or SQL is lost, an old copy, or another cloud's`;
    const advice = 'Find out which before any repair: ovnkeeper-sync --ovn-neutron_sync_mode log --summary';
    return [{ code: 'drift', severity: 'critical', resource: 'database:nb', message, advice }];
  }

  const makers = new Map<string, UnitKey>();
  for (const { unit, changes } of differing)
    for (const { kind, key } of changes) if (kind === 'insert') makers.set(key, unit);
  const holderOf = (change: Change): string | undefined =>
    change.kind === 'insert' ? change.parent : change.kind === 'link' ? change.holder.key : undefined;
  const causeOf = ({ unit, changes }: UnitPlan): UnitKey | undefined => {
    // A row that is missing with its parent takes its unit's other rows and memberships with it.
    const isGone = changes.some(({ kind }) => kind === 'insert');
    const causes = changes
      .filter(({ kind }) => !isGone || kind === 'insert')
      .map((change) => makers.get(holderOf(change) ?? ''));
    return isGone || causes.every(Boolean)
      ? causes.find((cause) => cause !== undefined && cause !== unit)
      : undefined;
  };

  const roots = new Set(differing.filter((plan) => causeOf(plan) === undefined).map(({ unit }) => unit));
  const symptoms = new Map<string | undefined, number>();
  const units = differing.filter((plan) => {
    const cause = causeOf(plan);
    if (cause === undefined || !roots.has(cause)) return true;
    symptoms.set(cause, (symptoms.get(cause) ?? 0) + 1);
    return false;
  });
  return driftFindings({ ...audit, northbound: { units } }).map((finding) => {
    const count = finding.code === 'drift' && symptoms.get(finding.resource);
    return count
      ? {
          ...finding,
          message: `${finding.message}. With it, ${counted(count, 'more resource differs', 'more resources differ')}`,
          advice: REPAIR,
        }
      : finding;
  });
}
