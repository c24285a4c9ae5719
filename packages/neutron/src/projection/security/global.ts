// What a cloud has only once: Neutron's keys in NB_Global, the drop groups and the log meters.
import { oneOf, type Desired, type DesiredRow } from '@ovnkeeper/revision-sync';
import { running, since, writerOf, type Releases, type Writer } from '../../releases/releases.js';
import type { Source, Units } from '../../extension/extension.js';
import { externalId, ovnName } from '../../resources/names.js';
import { latestChange } from '../../resources/records.js';
import { hasServicePlugin, type Settings } from '../../settings/index.js';
import { aclKey, allIpTraffic, priority } from './acl.js';
import type { Wanted } from '../../extension/table.js';
import { loadSecurityGroupRecords } from '../../resources/security-groups.js';
import { commonDropAcls } from './common-drop-acls.js';
import { loadAllLogs, type Log } from '../../resources/logs.js';
import {
  commonDropLogsGroups,
  logColumns,
  loggedDropRows,
  logsOf,
  meterRows,
  presentLogColumns,
  type LogFacts,
} from './logging.js';
import { DROP_GROUP, portGroupName, PVLAN_DROP_GROUP } from './names.js';
import { aclRow, GLOBAL_ROW_KEY, globalTable, portGroupRow } from './tables.js';
import type { nb } from '@ovnkeeper/ovn';
import { named } from '../../extension/places.js';

export async function loadGlobal(source: Source): Promise<Units> {
  const logs = await loadAllLogs(source.sql);
  const awaited = source.releases.isConverting && (await lacksLoggedDrops(source));
  return { ids: () => [''], project: () => projectGlobal(logs, source, awaited) };
}

/** Whether a group has a log of drops, and not yet both ACLs for it. */
async function lacksLoggedDrops(source: Source): Promise<boolean> {
  const groups = await loadSecurityGroupRecords(source.sql, 'all');
  return [...groups.values()]
    .flatMap(({ id, logs, stateful }) => loggedDropRows(portGroupName(id), logs, stateful, source))
    .some(({ table, key }) => !source.observed.find(table, key));
}

/** While a conversion `awaitsGroups`, the common drop goes on logging for them. */
export function projectGlobal(logs: readonly Log[], facts: LogFacts, awaitsGroups = false): Desired {
  const { settings, releases, observed } = facts;
  const dropLogs = logsOf(logs, 'DROP');
  const ofGroups = dropLogs.filter((log) => log.enabled && !log.wholeCloud).map(({ id }) => ovnName(id));
  const handsOver = releases.isConverting && releases.target.traits.groupsLogDrops;
  const isHandingOver =
    handsOver && commonDropAcls(observed).some(({ log, name }) => log && ofGroups.includes(name ?? ''));
  // Upstream's task changes only the priority, so the logging of old outlives every other sign of its release.
  const lasting = releases.target.traits.groupsLogDrops && (!handsOver || awaitsGroups) ? ofGroups : [];
  return {
    rows: [
      globalRow(running(releases)),
      ...meterRows(logs, facts),
      ...dropGroupRows(
        DROP_GROUP,
        commonDropRank(facts),
        { logs: commonLogs(dropLogs, facts), lasting },
        facts,
      ),
      ...(hasServicePlugin(settings, 'pvlan')
        ? dropGroupRows(PVLAN_DROP_GROUP, priority.pvlanDrop, { logs: [], lasting: [] }, facts)
        : []),
    ],
    warnings: isHandingOver
      ? [
          'drops are logged only for the groups that have a log, once those have their own ACLs; until then, for every port',
        ]
      : [],
    changedAt: latestChange(logs),
  };
}

function commonDropRank({ releases, observed }: LogFacts): number {
  const rankOf = ({ traits }: Writer): number =>
    traits.groupsLogDrops ? priority.drop : priority.loggedDrop;
  const present = commonDropAcls(observed).map((acl) => acl.priority);
  return rankOf(writerOf(running(releases), (writer) => present.includes(rankOf(writer))));
}

/** The logs for which the common drop logs. */
function commonLogs(dropLogs: readonly Log[], facts: LogFacts): Log[] {
  const forGroups = commonDropLogsGroups(facts);
  const mayHaveOwnAcls = facts.releases.writers.some(({ traits }) => traits.groupsLogDrops);
  const hasOwnAcls = ({ id }: Log): boolean =>
    mayHaveOwnAcls &&
    facts.observed.search('ACL', logOfGroupDrop, ovnName(id), named(ovnName(id))).length > 0;
  return dropLogs.filter((log) => log.wholeCloud || (forGroups && !log.isForeign && !hasOwnAcls(log)));
}

function logOfGroupDrop({ action, name, match }: nb.ACL): string[] {
  return action === 'drop' && name && !match.includes(DROP_GROUP) ? [name] : [];
}

function dropsAt({ action, direction, priority: rank }: nb.ACL): string[] {
  return action === 'drop' ? [`${direction} ${rank}`] : [];
}

/** Logging under one of the `lasting` names stays as it is. */
function dropGroupRows(
  group: string,
  rank: number,
  { logs, lasting }: { logs: readonly Log[]; lasting: readonly string[] },
  facts: LogFacts,
): DesiredRow[] {
  const { observed } = facts;
  const acls = allIpTraffic(group, rank).map((acl) => {
    const [present] = [rank, rank + 1].flatMap(
      (each) => observed.find<nb.ACL>('ACL', aclKey(group, { ...acl, priority: each }))?.row ?? [],
    );
    const columns =
      present?.log && lasting.includes(present.name ?? '')
        ? presentLogColumns(present)
        : logColumns(aclKey(group, acl), logs, true, facts);
    const row = aclRow(group, acl, { action: 'drop', ...columns });
    // The table's rule knows the newest priority only. Whatever the row drops now, it goes on dropping.
    const candidates =
      rank === priority.loggedDrop && !present
        ? observed.search('ACL', dropsAt, `${acl.direction} ${rank}`, [{ parentKey: group }])
        : [];
    const damaged = candidates.find(({ unit, parent }) => !unit && parent?.key === group);
    return damaged ? { ...row, uuid: damaged.row._uuid } : row;
  });
  return [portGroupRow(group), ...acls];
}

function bfdTimers({ ovn }: Settings): Wanted<string>[] {
  return {
    normal: ['1000', '100', '3'],
    // `update_ha_failover` halves the interval as a float.
    aggressive: [oneOf<string>('500.0', '500'), '100', '3'],
    conservative: ['1000', '100', '6'],
    manual: [ovn.bfd_min_rx, ovn.bfd_min_tx, ovn.bfd_mult].map(String),
  }[ovn.ha_failover_strategy];
}

function globalRow(releases: Releases): DesiredRow {
  const option = (name: keyof Settings['ovn_nb_global']): Wanted<string> =>
    since(releases, 'ageingOptions', ({ settings }) => String(settings.ovn_nb_global[name]));
  const [receive, transmit, misses] = [0, 1, 2].map((at) =>
    since(releases, 'bfdOptions', ({ settings }) => bfdTimers(settings)[at]),
  );
  return globalTable.row(GLOBAL_ROW_KEY, {
    options: {
      ignore_lsp_down: option('ignore_lsp_down'),
      fdb_removal_limit: option('fdb_removal_limit'),
      mac_binding_removal_limit: option('mac_binding_removal_limit'),
      'bfd-min-rx': receive,
      'bfd-min-tx': transmit,
      'bfd-mult': misses,
    },
    external_ids: {
      [externalId.fipDistributed]: since(releases, 'distributedKey', ({ settings }) =>
        settings.ovn.enable_distributed_floating_ip ? 'True' : 'False',
      ),
    },
  });
}
