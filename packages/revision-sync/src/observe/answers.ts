// Selects on the model's tables, and the rows that they gave.
import type { Client, DatabaseSchema, Row, WaitOptions, Where } from '@ovnkeeper/ovsdb';
import type { Model } from '../model.js';
import { getOrAdd } from './multi-map.js';
import { monitoredColumns, shapesOf, type Shape } from './shape.js';

export interface Query {
  table: string;
  where: Where;
  /** Asks only which rows have this member in this column, as `where` says too. */
  holding?: readonly [column: string, member: string];
  /** Asks only for this long list. */
  list?: string;
}

export interface Answer {
  query: Query;
  rows: readonly Row[];
}

/** By `queryKey`. */
export type Answers = ReadonlyMap<string, Answer>;

export function queryKey({ table, where, holding, list }: Query): string {
  return `${table} ${list ?? holding?.[0] ?? ''} ${JSON.stringify(where)}`;
}

/** How a table is fetched. */
export interface TableLayout {
  shape: Shape;
  /** Without the long lists. */
  columns: readonly string[];
  longLists: readonly string[];
  /** Its rows hang from a long list, so it is one of the large tables. */
  isLarge: boolean;
}

export type Layout = ReadonlyMap<string, TableLayout>;

export function layoutOf(model: Model, schema: DatabaseSchema): Layout {
  const shapes = shapesOf(model, schema);
  const monitored = monitoredColumns(model, schema);
  const rules = [...shapes.values()].flatMap(({ ofTable }) => ofTable);
  // A rule that says nothing of places may read any list of its row, or of the row's parent.
  const silent = rules.filter(({ rule }) => !rule.placesOfKey || !rule.placesOfUnit);
  const longListsOf = (table: string): string[] =>
    silent.some((each) => each.table === table || each.rule.parent?.table === table)
      ? []
      : (monitored[table] ?? []).filter((column) =>
          shapes.get(table)?.ofTable.some(({ rule }) => rule.longLists?.includes(column)),
        );
  return new Map(
    [...shapes].map(([table, shape]) => {
      const longLists = longListsOf(table);
      const columns = (monitored[table] ?? []).filter((column) => !longLists.includes(column));
      const isLarge = shape.ofTable.some(
        ({ rule: { parent } }) => parent && shapes.get(parent.table)?.rule.longLists?.includes(parent.column),
      );
      return [table, { shape, columns, longLists, isLarge }];
    }),
  );
}

/** One transaction, so the answers show one moment. */
export async function fetchAnswers(
  client: Client,
  layout: Layout,
  queries: Iterable<Query>,
  options: WaitOptions,
): Promise<Answers> {
  const transaction = client.transaction();
  const selections = [...queries].map((query) => {
    const { table, where, holding, list } = query;
    const columns = holding ? [] : list ? [list] : (layout.get(table)?.columns ?? []);
    return { query, selection: transaction.select(table, where, columns) };
  });
  await transaction.commit(options);
  return new Map(selections.map(({ query, selection: { rows } }) => [queryKey(query), { query, rows }]));
}

/** The answers' rows, by table and UUID, and what is known of their long lists. */
export class FetchedRows {
  readonly #rows = new Map<string, Map<string, Row>>();
  readonly #wholeLists = new Map<string, readonly string[]>();
  readonly #knownMembers = new Map<string, string[]>();

  constructor(answers: Answers) {
    for (const { query, rows } of answers.values()) {
      const { table, holding, list } = query;
      for (const row of rows) {
        if (holding) getOrAdd(this.#knownMembers, row._uuid + holding[0], () => []).push(holding[1]);
        else if (list) this.#wholeLists.set(row._uuid + list, row[list] as readonly string[]);
        else getOrAdd(this.#rows, table, () => new Map()).set(row._uuid, row);
      }
    }
  }

  of(table: string): Row[] {
    return [...(this.#rows.get(table)?.values() ?? [])];
  }

  has(table: string, uuid: string): boolean {
    return this.#rows.get(table)?.has(uuid) ?? false;
  }

  wholeList(uuid: string, column: string): readonly string[] | undefined {
    return this.#wholeLists.get(uuid + column);
  }

  knownMembers(uuid: string, column: string): readonly string[] {
    return this.#knownMembers.get(uuid + column) ?? [];
  }
}
