// What a cloud has only once: Neutron's keys in NB_Global, the drop groups and the log meters.
import { oneOf, type Desired, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Source, Units } from '../../extension/extension.js';
import { externalId, ovnName } from '../../resources/names.js';
import { hasServicePlugin, type Settings } from '../../settings/index.js';
import { aclKey, allIpTraffic, priority } from './acl.js';
import { loadAllLogs, type Log } from '../../resources/logs.js';
import { logColumns, logsOf, meterName, meterRows, presentLogColumns, type LogFacts } from './logging.js';
import { DROP_GROUP, PVLAN_DROP_GROUP } from './names.js';
import { aclRow, GLOBAL_ROW_KEY, globalTable, portGroupRow } from './tables.js';
import type { nb } from '@ovnkeeper/ovn';

export async function loadGlobal(source: Source): Promise<Units> {
  const logs = await loadAllLogs(source.sql);
  return { ids: () => [''], project: () => projectGlobal(logs, source) };
}

export function projectGlobal(logs: readonly Log[], facts: LogFacts): Desired {
  const { settings } = facts;
  const dropLogs = logsOf(logs, 'DROP');
  return {
    rows: [
      globalRow(settings),
      ...meterRows(logs, facts),
      ...dropGroupRows(DROP_GROUP, priority.drop, dropLogs, facts),
      ...(hasServicePlugin(settings, 'pvlan')
        ? dropGroupRows(PVLAN_DROP_GROUP, priority.pvlanDrop, [], facts)
        : []),
    ],
    changedAt: logs.reduce((latest, log) => Math.max(latest, log.changedAt), 0),
  };
}

function dropGroupRows(group: string, rank: number, logs: readonly Log[], facts: LogFacts): DesiredRow[] {
  const ofCloud = logs.filter((log) => log.wholeCloud);
  const ofGroups = new Set(logs.filter((log) => log.enabled && !log.wholeCloud).map(({ id }) => ovnName(id)));
  const acls = allIpTraffic(group, rank).map((acl) => {
    // Before 2026.2 the ACL was one step higher, and it logged the drops of every group that has a log.
    const [present] = [rank, rank + 1].flatMap(
      (each) => facts.observed.find<nb.ACL>('ACL', aclKey(group, { ...acl, priority: each }))?.row ?? [],
    );
    const columns =
      present?.log && ofGroups.has(present.name ?? '')
        ? presentLogColumns(present)
        : logColumns(aclKey(group, acl), ofCloud, meterName(facts.settings), facts);
    return aclRow(group, acl, { action: 'drop', ...columns });
  });
  return [portGroupRow(group), ...acls];
}

function globalRow({ ovn, ovn_nb_global }: Settings): DesiredRow {
  const [receive, transmit, misses] = {
    normal: ['1000', '100', '3'],
    // `update_ha_failover` halves the interval as a float.
    aggressive: [oneOf<string>('500.0', '500'), '100', '3'],
    conservative: ['1000', '100', '6'],
    manual: [ovn.bfd_min_rx, ovn.bfd_min_tx, ovn.bfd_mult].map(String),
  }[ovn.ha_failover_strategy];
  return globalTable.row(GLOBAL_ROW_KEY, {
    options: {
      ignore_lsp_down: String(ovn_nb_global.ignore_lsp_down),
      fdb_removal_limit: String(ovn_nb_global.fdb_removal_limit),
      mac_binding_removal_limit: String(ovn_nb_global.mac_binding_removal_limit),
      'bfd-min-rx': receive,
      'bfd-min-tx': transmit,
      'bfd-mult': misses,
    },
    external_ids: { [externalId.fipDistributed]: ovn.enable_distributed_floating_ip ? 'True' : 'False' },
  });
}
