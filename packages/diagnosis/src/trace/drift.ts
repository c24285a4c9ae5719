// Of all that differs in a path's units, what bears on the packet, and what it does to it.
import { ruleChanges } from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Change, Plan, UnitKey } from '@ovnkeeper/revision-sync';
import { driftFindings } from '../rules/drift.js';
import type { Bystander } from './bystanders.js';
import { allows, decide } from './filter.js';
import type { Wanted } from './intent.js';
import { holds, parseMatch, UnreadableMatchError } from './match.js';
import type { Filtering, Path, TraceFinding } from './path.js';

/** What a fault does to the packet. */
export type Effect = 'drops' | 'unsure' | 'none';

export interface Fault extends TraceFinding {
  effect: Effect;
}

/** The fields by which OVN forwards. Names, logs, DHCP and QoS change no packet's way. */
const FORWARDING_FIELDS =
  /^(type|enabled|addresses|port_security|parent_name|tag_request|mac|networks|ha_chassis_group|ip_prefix|nexthop|output_port|logical_(ip|port)|external_(ip|mac)|gateway_port|protocol|vips|action|options:(chassis|requested-chassis|router-port|network_name|virtual-.*))(:|$)/;

export function unitsOf(path: Path, bystanders: readonly Bystander[]): UnitKey[] {
  const rows = [...path.used, ...path.filterings.flatMap(({ acls }) => acls), ...bystanders];
  return [...new Set([...rows.flatMap(({ unit }) => unit ?? []), ...path.filterings.flatMap(groupUnitsOf)])];
}

/** A group with no rules has no ACL in Neutron, and may have one in OVN. */
function groupUnitsOf({ port }: Filtering): UnitKey[] {
  return port.needs.filter((unit) => unit.startsWith('securityGroup:'));
}

export async function driftOn(path: Path, bystanders: readonly Bystander[], plan: Plan): Promise<Fault[]> {
  const mine = new Set(unitsOf(path, bystanders));
  const units = plan.units.filter(({ unit }) => mine.has(unit));
  const changes = units
    .flatMap((unit) => unit.changes)
    .filter((each) => each.kind !== 'update' || FORWARDING_FIELDS.test(each.field));
  const effects = new Map<Change, Effect>();
  for (const change of changes) {
    const isIt = ({ table, key }: { table: string; key: string | undefined }): boolean =>
      table === change.table && key === change.key;
    const isUsed = [...path.used].some(isIt);
    const isLost =
      change.kind === 'insert' ||
      (change.kind === 'update' && change.field === 'enabled' && change.to === true);
    // Without its source NAT a packet still leaves the cloud.
    const cuts =
      isUsed && isLost && !(change.table === 'NAT' && path.hops.at(-1)?.resource.startsWith('network:'));
    if (isUsed || bystanders.some(isIt)) effects.set(change, cuts ? 'drops' : 'unsure');
  }
  for (const filtering of path.filterings) await judgeAcls(filtering, changes, effects);

  return units.flatMap((unit): Fault[] => {
    const all = unit.blocked === undefined ? unit.changes.map((change) => effects.get(change)) : ['unsure'];
    const effect = (['drops', 'unsure', 'none'] as const).find((each) => all.includes(each));
    if (!effect) return [];
    // Both halves of a damaged ACL are needed to say what is wrong with it.
    const rules = ruleChanges(unit.changes).filter((rule) =>
      rule.changes.some((change) => effects.has(change)),
    );
    const bearing = unit.changes.filter(
      (change) => effects.has(change) || rules.some((rule) => rule.changes.includes(change)),
    );
    const northbound = { units: [{ ...unit, changes: bearing }] };
    return driftFindings({ northbound, sql: [], findings: [] }).map((finding) => ({
      ...finding,
      severity: effect === 'none' ? 'warning' : 'critical',
      effect,
    }));
  });
}

/** Decides again, with the ACLs and groups that OVN has. */
async function judgeAcls(
  filtering: Filtering,
  changes: readonly Change[],
  effects: Map<Change, Effect>,
): Promise<void> {
  const { port, direction, context, decisive } = filtering;
  const side = direction === 'to-lport' ? 'outport' : 'inport';
  const groups = new Set(context[side]);
  const acls = new Map(filtering.acls.map((acl) => [acl.key, acl]));
  const bearing: Change[] = [];
  let isKnown = true;
  for (const change of changes) {
    if ('holder' in change && change.key === port.id) {
      if (change.kind === 'link') groups.delete(change.holder.key);
      else isKnown = false;
      bearing.push(change);
    }
    if (change.table !== 'ACL') continue;
    const wanted = acls.get(change.key);
    const acl = change.kind === 'delete' ? ({ ...change, unit: 'global' } as Wanted<nb.ACL>) : wanted;
    if (!acl || acl.row.direction !== direction) continue;
    try {
      if (!(await holds(parseMatch(acl.row.match ?? ''), context))) continue;
      if (change.kind === 'insert') acls.delete(change.key);
      else if (change.kind === 'update')
        acls.set(change.key, { ...acl, row: { ...acl.row, action: change.from as nb.ACL['action'] } });
      else acls.set(change.key, acl);
    } catch (error) {
      if (!(error instanceof UnreadableMatchError)) throw error;
      isKnown = false;
    }
    bearing.push(change);
  }
  if (bearing.length === 0) return;

  const passes = allows(await decide([...acls.values()], direction, { ...context, [side]: groups }));
  const effect = !isKnown ? 'unsure' : passes === allows(decisive) ? 'none' : passes ? 'unsure' : 'drops';
  // A port's groups also count where they are a rule's remote, so those changes stay in doubt at least.
  for (const change of bearing)
    if (effect === 'drops' || (effects.get(change) ?? 'none') === 'none') effects.set(change, effect);
}
