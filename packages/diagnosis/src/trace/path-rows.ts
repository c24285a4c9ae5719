// The northbound rows of a path, and no others: in a large cloud the whole database takes longer than all the rest.
import type { Client, Condition, Replica, Row, WaitOptions } from '@ovnkeeper/ovsdb';
import type { Model } from '@ovnkeeper/revision-sync';
import type { Wanted } from './intent.js';

/** Their natural key is their name. */
const NAMED = [
  'Logical_Switch',
  'Logical_Switch_Port',
  'Logical_Router',
  'Port_Group',
  'Address_Set',
  'Load_Balancer',
];
const OTHERS_TABLES = ['Logical_Router_Policy', 'Load_Balancer_Group'];
/** Long lists that say nothing about one packet. */
const NOT_FOLLOWED = [
  'Logical_Switch.ports',
  'Logical_Switch.dns_records',
  'Logical_Switch.qos_rules',
  'Port_Group.ports',
];

export interface PathRows {
  replica: Replica;
  /** Brings in every row. */
  widen(this: void): Promise<void>;
}

/** The rows that `wanted` names or hangs from, the groups of those ports, and all that these refer to. */
export async function followRows(
  client: Client,
  model: Model,
  wanted: readonly Wanted[],
  options: WaitOptions,
): Promise<PathRows> {
  const tables = [...new Set([...Object.keys(model.tables), ...OTHERS_TABLES])].filter((table) =>
    client.schema.tables.has(table),
  );
  const conditions = new Map(tables.map((table) => [table, new Map<string, Condition<Row>>()]));
  const changed = new Set<string>();
  const ask = (table: string, ...condition: [string, '==' | 'includes', unknown]): void => {
    const known = conditions.get(table);
    if (!known || known.has(condition.join())) return;
    known.set(condition.join(), condition as unknown as Condition<Row>);
    changed.add(table);
  };
  const anyOf = (table: string): Condition<Row>[] => [...(conditions.get(table)?.values() ?? [])];

  for (const row of wanted) {
    for (const named of [row, row.parent, ...(row.memberOf ?? []).map(({ holder }) => holder)])
      if (named && NAMED.includes(named.table)) ask(named.table, 'name', '==', named.key);
  }
  const replica: Replica = await client.monitor(
    Object.fromEntries(tables.map((table) => [table, table === 'NB_Global' || { anyOf: anyOf(table) }])),
    options,
  );
  try {
    for (;;) {
      changed.clear();
      for (const { _uuid } of replica.rows('Logical_Switch_Port'))
        ask('Port_Group', 'ports', 'includes', [_uuid]);
      for (const table of tables) {
        for (const { name, key } of client.schema.tables.get(table)?.columns.values() ?? []) {
          if (!key.refTable || NOT_FOLLOWED.includes(`${table}.${name}`)) continue;
          for (const uuid of replica
            .rows(table)
            .flatMap((row) => (row as Record<string, unknown>)[name] ?? []))
            ask(key.refTable, '_uuid', '==', uuid);
        }
      }
      if (changed.size === 0) break;
      await replica.setConditions(
        Object.fromEntries([...changed].map((table) => [table, anyOf(table)])),
        options,
      );
    }
  } catch (error) {
    replica.close();
    throw error;
  }
  const widen = (): Promise<void> =>
    replica.setConditions(Object.fromEntries(tables.map((table) => [table, 'all' as const])), options);
  return { replica, widen };
}
