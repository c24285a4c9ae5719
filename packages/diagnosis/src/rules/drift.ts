// What an audit found, as findings.
import { ruleChanges, splitUnitKey, type SyncPlan } from '@ovnkeeper/neutron';
import type { Change, Json, UnitPlan } from '@ovnkeeper/revision-sync';
import type { Finding } from '../finding.js';
import { label, someOf } from '../words.js';

/** @internal */
export interface Audit extends Pick<SyncPlan, 'sql' | 'findings'> {
  readonly northbound: { readonly units: readonly UnitPlan[] };
}

export const REPAIR = 'ovnkeeper-sync --ovn-neutron_sync_mode repair';
const LONGEST_VALUE = 70;

/** One finding for each unit that differs, and those of the audit's and the extensions' own checks. @internal */
export function driftFindings(
  { northbound, sql, findings }: Audit,
  labelOf?: (unit: string) => string | undefined,
): Finding[] {
  const about = (
    { unit, name }: Pick<UnitPlan, 'unit' | 'name'>,
    text: string,
  ): Pick<Finding, 'resource' | 'message'> => {
    const { kind, id } = splitUnitKey(unit);
    return { resource: unit, message: `${labelOf?.(unit) ?? label(kind, id, name)}: ${text}` };
  };
  return [
    ...northbound.units.flatMap((plan): Finding | [] => {
      const { unit, changes, blocked } = plan;
      if (blocked === undefined && changes.length === 0) return [];
      return {
        code: 'drift',
        severity: changes.some(bearsOnTraffic) ? 'critical' : 'warning',
        ...about(
          plan,
          blocked === undefined ? someOf(describeAll(changes), 2, '; ') : `it cannot be repaired: ${blocked}`,
        ),
        advice:
          blocked === undefined
            ? `${REPAIR} --only ${unit}`
            : `Remove that cause, then: ${REPAIR} --only ${unit}`,
      };
    }),
    ...sql.map((change): Finding => ({
      code: 'drift',
      severity: 'warning',
      ...about(change, `Neutron's tables need a repair: ${change.summary}`),
      advice: REPAIR,
    })),
    ...findings.map((finding): Finding => ({
      code: `audit-${finding.severity}`,
      severity: finding.severity === 'problem' ? 'critical' : 'warning',
      ...about(finding, finding.message),
      advice:
        finding.severity === 'problem'
          ? 'A repair does not mend this, and exits 1 until its cause is gone.'
          : "A repair does not mend this. A port's status is ovnkeeper-server's to correct; the rest is yours.",
    })),
  ];
}

function bearsOnTraffic(change: Change): boolean {
  return change.kind !== 'update' || !change.field.startsWith('external_ids');
}

function describeAll(changes: readonly Change[]): string[] {
  const rules = ruleChanges(changes);
  const paired = new Set(rules.flatMap((rule) => rule.changes));
  return [
    ...rules.map(
      ({ ruleId, from, to }) => `the ACL of rule ${ruleId.slice(0, 8)} says ${from}, and should say ${to}`,
    ),
    ...changes.filter((change) => !paired.has(change)).map(describe),
  ];
}

function describe(change: Change): string {
  const row = `${change.table} row`;
  switch (change.kind) {
    case 'insert':
      return `OVN lacks its ${row} ${nameOf(change)}`;
    case 'delete':
      return `OVN has a surplus ${row} ${nameOf(change)}`;
    case 'update':
      return `${change.field} of its ${row}${change.table === 'ACL' ? ` for ${shown(change.key.replace(/^\S+ /, ''))}` : ''} is ${shown(change.from)}, and should be ${shown(change.to)}`;
    case 'move':
      return `its ${row} belongs in ${change.to}`;
    case 'link':
      return `its ${row} is missing from ${change.holder.key}`;
    case 'unlink':
      return `its ${row} should not be in ${change.holder.key}`;
  }
}

/** An address says more than a key that is made of ids. */
function nameOf({ key, row }: { key: string; row: Record<string, Json> }): string {
  const telling = row.networks ?? row.logical_ip ?? row.ip_prefix ?? row.cidr ?? row.match ?? row.addresses;
  return telling ? `for ${shown(telling)}` : key;
}

function shown(value: Json): string {
  const text = [value ?? []]
    .flat()
    .map((each) => (typeof each === 'string' ? each : JSON.stringify(each)))
    .join(', ');
  // A match begins with its group's long name, and ends with what tells it from the others.
  return text.length > LONGEST_VALUE ? `...${text.slice(-LONGEST_VALUE)}` : text || 'empty';
}
