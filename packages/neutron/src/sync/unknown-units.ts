// A mistyped id, or another cloud's, would otherwise pass for a resource that is in sync.
import { FileFormatError, type Plan, type SavedPlan, type UnitKey } from '@ovnkeeper/revision-sync';
import { rowsWhere } from '../db/bulk.js';
import { idsOfKind, unitKey, type UnitKind } from '../resources/names.js';
import { examine } from './examine.js';
import type { Cloud } from './open-cloud.js';

/** The kinds of which a resource can exist and need no row in OVN. */
const TABLES = [
  ['network', 'networks'],
  ['dns', 'networks'],
  ['pvlan', 'networks'],
  ['addressGroup', 'address_groups'],
  ['securityGroup', 'securitygroups'],
  ['subnet', 'subnets'],
  ['port', 'ports'],
  ['router', 'routers'],
  ['floatingIp', 'floatingips'],
] as const satisfies readonly [UnitKind, string][];

/** Those of the units, which the plan covers, that neither Neutron nor OVN has. */
export async function unknownUnits(cloud: Cloud, units: readonly UnitKey[], plan: Plan): Promise<UnitKey[]> {
  const known = new Set<UnitKey>(['global', ...plan.units.map(({ unit }) => unit)]);
  const rowless = await examine(cloud, (observed) =>
    [...new Set(units)].filter((unit) => !known.has(unit) && observed.ownedBy(unit).length === 0),
  );
  for (const [kind, table] of TABLES) {
    const rows = await rowsWhere(cloud.db.selectFrom(table).select('id'), 'id', idsOfKind(rowless, kind));
    for (const { id } of rows) known.add(unitKey(kind, id));
  }
  return rowless.filter((unit) => !known.has(unit));
}

/** A plan that does not name its database is told by its resources. */
export async function refuseForeignPlan(cloud: Cloud, saved: SavedPlan, plan: Plan): Promise<void> {
  const units = (saved.keptUnits ?? []).filter((unit) => unit !== 'global');
  const isForeign =
    saved.origin !== undefined && plan.origin !== undefined
      ? saved.origin !== plan.origin
      : units.length > 0 && (await unknownUnits(cloud, units, plan)).length === units.length;
  if (isForeign)
    throw new FileFormatError(
      'the plan was saved on another cloud, or NB has been made anew since: plan again',
    );
}
