// A row's stamp is the revision that its resource had when the row was written.
import type { Observed, UnitKey } from '@ovnkeeper/revision-sync';
import type { Database } from '../db/tables/index.js';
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

/** Each kind of unit, its table in SQL, and the table of the row that carries its revision. */
const STAMPED = [
  ['network', 'networks', 'Logical_Switch'],
  ['subnet', 'subnets', 'DHCP_Options'],
  ['port', 'ports', 'Logical_Switch_Port'],
  ['router', 'routers', 'Logical_Router'],
  ['floatingIp', 'floatingips', 'NAT'],
  ['addressGroup', 'address_groups', 'Address_Set'],
] as const;

/** Gives the stamps of a unit's rows in `table`. `revisions` are those that SQL has for that kind. */
export type ReadStamps = (
  table: string,
  revisions: readonly number[],
) => Promise<(unit: UnitKey) => readonly number[]>;

export function observedStamps(observed: Observed): ReadStamps {
  return async (table) => (unit) =>
    observed
      .ownedBy(unit)
      .flatMap((entry) => (entry.table === table ? stampOn(entry.row as unknown as Stamped) : []));
}

/** The units whose stamp is later than the revision in SQL. A change that lands meanwhile looks so too. */
export async function findUnitsAhead(db: Database, readStamps: ReadStamps): Promise<UnitKey[]> {
  const ahead: UnitKey[] = [];
  for (const [kind, source, table] of STAMPED) {
    const resources = await db
      .selectFrom(`${source} as resource` as 'ports as resource')
      .innerJoin('standardattributes', 'standardattributes.id', 'resource.standard_attr_id')
      .select(['resource.id', 'revision_number'])
      .execute();
    const stampsOf = await readStamps(
      table,
      resources.map((each) => each.revision_number),
    );
    for (const { id, revision_number } of resources) {
      const unit = unitKey(kind, id);
      if (stampsOf(unit).some((stamp) => stamp > revision_number)) ahead.push(unit);
    }
  }
  return ahead;
}
