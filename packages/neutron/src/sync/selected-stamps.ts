// Only every stamp can show that SQL is an old copy. Without a replica, this is the least that must be read for that.
import type { Client, ClientTransaction } from '@ovnkeeper/ovsdb';
import type { Model, UnitKey } from '@ovnkeeper/revision-sync';
import { groupBy } from '../db/bulk.js';
import { marked } from '../extension/places.js';
import { externalId, unitKey } from '../resources/names.js';
import { stampOn, type ReadStamps } from '../resources/stamps.js';

/** Each costs the server a scan. */
const MOST_COMMON_STAMPS = 8;

type Stamp = readonly [unit: UnitKey | undefined, stamp: number];

export function selectedStamps(client: Client, { tables }: Pick<Model, 'tables'>): ReadStamps {
  return async (table, revisions) => {
    // A port's marks are most of NB's bulk. Where its stamp is known, its name is enough.
    const common = table === 'Logical_Switch_Port' ? mostCommon(revisions) : [];
    const columns = ['name', 'external_ids'].filter((name) =>
      client.schema.tables.get(table)?.columns.has(name),
    );
    const transaction = client.transaction() as ClientTransaction;
    const named = common.map((stamp) => ({
      stamp,
      selection: transaction.selectDistinct(table, marked(externalId.revision, String(stamp)), ['name']),
    }));
    const rest = transaction.select(
      table,
      common.map((stamp) => ['external_ids', 'excludes', { [externalId.revision]: String(stamp) }] as const),
      columns,
    );
    await transaction.commit();

    const stamps = groupBy(
      [
        ...named.flatMap(({ stamp, selection }) =>
          selection.rows.map(({ name }): Stamp => [unitKey('port', name as string), stamp]),
        ),
        ...rest.rows.map((row): Stamp => [
          tables[table]?.unit(row as never, undefined),
          stampOn(row as never),
        ]),
      ],
      ([unit]) => unit,
    );
    return (unit) => stamps.get(unit)?.map(([, stamp]) => stamp) ?? [];
  };
}

function mostCommon(revisions: readonly number[]): number[] {
  return [...groupBy(revisions, (revision) => revision)]
    .sort(([, left], [, right]) => right.length - left.length)
    .slice(0, MOST_COMMON_STAMPS)
    .map(([revision]) => revision);
}
