import { groupBy, revisionColumns, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { sameText } from '../db/same-text.js';

export interface Log {
  id: string;
  /** `ALL`, `ACCEPT` or `DROP`. */
  event: string;
  enabled: boolean;
  /** It names neither a group nor a port. */
  wholeCloud: boolean;
  /** It is another plugin's. */
  isForeign?: boolean;
  changedAt: number;
}

// oxlint-disable-next-line typescript/explicit-function-return-type -- the type is the query itself
function selectLogs(sql: Database) {
  return sql
    .selectFrom('logs')
    .innerJoin('standardattributes', 'standardattributes.id', 'logs.standard_attr_id')
    .select([
      'logs.id',
      'event',
      'enabled',
      'logs.resource_type',
      'resource_id',
      'target_id',
      ...revisionColumns,
    ])
    .orderBy('logs.standard_attr_id');
}

type LogRow = Awaited<ReturnType<ReturnType<typeof selectLogs>['execute']>>[number];

/** Other plugins keep logs of other types in the table, and share the meters. */
function toLog({ id, event, enabled, resource_type, resource_id, target_id, changedAt }: LogRow): Log {
  const wholeCloud = resource_type === 'security_group' && !resource_id && !target_id;
  return {
    id,
    event,
    enabled: Boolean(enabled),
    wholeCloud,
    isForeign: resource_type !== 'security_group',
    changedAt,
  };
}

/** Oldest first. */
export async function loadAllLogs(sql: Database): Promise<Log[]> {
  return (await selectLogs(sql).execute()).map(toLog);
}

/** Returns a look-up of the logs that cover a group: its own, its ports', and the whole cloud's. */
export async function loadLogsOfGroups(
  sql: Database,
  groupIds: Selection,
): Promise<(groupId: string) => Log[]> {
  const withoutGroup = selectLogs(sql)
    .where('logs.resource_type', '=', 'security_group')
    .where('resource_id', 'is', null);
  const throughPort = withoutGroup
    .innerJoin('securitygroupportbindings', (join) => join.on(sameText('port_id', 'target_id')))
    .select('security_group_id');
  const own = groupBy(await rowsWhere(selectLogs(sql), 'resource_id', groupIds), (row) => row.resource_id);
  const ofPorts = groupBy(
    await rowsWhere(throughPort, 'security_group_id', groupIds),
    (row) => row.security_group_id,
  );
  const ofCloud = await withoutGroup.where('target_id', 'is', null).execute();
  return (id) => [...(own.get(id) ?? []), ...(ofPorts.get(id) ?? []), ...ofCloud].map(toLog);
}
