import type { Client, ClientTransaction, Row, Where } from '@ovnkeeper/ovsdb';
import type { Entry } from '@ovnkeeper/revision-sync';
import { inferReleases, type Evidence } from './infer.js';
import type { Releases } from './releases.js';
import { signColumns, type Rows } from './signs.js';

class NotFetched extends Error {
  readonly fetch: () => Promise<void>;

  constructor(fetch: () => Promise<void>) {
    super('the rows of a sign are still to be fetched');
    this.fetch = fetch;
  }
}

interface Sample {
  rows: readonly Row[];
  indexes: Map<unknown, Map<string, { row: Row }[]>>;
}

export type Infer = (evidence: Omit<Evidence, 'observed'>) => Promise<Releases>;

/** As `inferReleases` over all of NB, for a one-shot job. It reads only the signs that it comes to, and each once. */
export function inferringBySample(client: Client): Infer {
  const samples = new Map<string, Sample>();

  async function select(
    table: string,
    within: readonly Where[],
    distinct?: readonly string[],
  ): Promise<Row[]> {
    const known = client.schema.tables.get(table)?.columns;
    const columns = signColumns[table as keyof typeof signColumns].filter((name) => known?.has(name));
    const transaction = client.transaction() as ClientTransaction;
    const selections = within.map((where) =>
      distinct
        ? transaction.selectDistinct(table, where, distinct)
        : transaction.select(table, where, columns),
    );
    await transaction.commit();
    return selections.flatMap(({ rows }) => rows);
  }

  const observed: Rows = {
    search<R>(
      table: string,
      keysOf: (row: R) => Iterable<string>,
      value: string,
      within: readonly Where[] = [[]],
      distinct?: readonly string[],
    ): Pick<Entry<R>, 'row'>[] {
      const key = JSON.stringify([table, within, distinct]);
      if (within.length === 0) return [];
      const sample = samples.get(key);
      if (!sample)
        throw new NotFetched(async () => {
          samples.set(key, { rows: await select(table, within, distinct), indexes: new Map() });
        });
      let index = sample.indexes.get(keysOf);
      if (!index) {
        index = new Map();
        for (const row of sample.rows)
          for (const each of new Set(keysOf(row as R)))
            if (!index.get(each)?.push({ row })) index.set(each, [{ row }]);
      }
      sample.indexes.set(keysOf, index);
      return (index.get(value) ?? []) as unknown as Pick<Entry<R>, 'row'>[];
    },
  };

  return async (evidence) => {
    for (;;) {
      try {
        return inferReleases({ ...evidence, observed });
      } catch (error) {
        if (!(error instanceof NotFetched)) throw error;
        await error.fetch();
      }
    }
  };
}
