// Packet logs: the columns that they set on ACLs, and the meters that limit their rate.
import { createHash } from 'node:crypto';
import { commonDropAcls } from './common-drop-acls.js';
import { asWritten, mayHold, since } from '../../releases/releases.js';
import type { nb } from '@ovnkeeper/ovn';
import { keep, keepIf, oneOf, ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { externalId, idOfOvnName, ovnName } from '../../resources/names.js';
import { hasServicePlugin, type Settings } from '../../settings/index.js';
import { aclKey, allIpTraffic, priority } from './acl.js';
import type { Log } from '../../resources/logs.js';
import { aclRow, METER_OWNER, meterBandTable, meterTable, type AclValues } from './tables.js';

export type LogFacts = Pick<Facts, 'settings' | 'observed' | 'releases'>;

export function meterName(settings: Settings, stateful = true): string {
  return `${settings.network_log.local_output_log_base || 'acl_log_meter'}${stateful ? '' : '_stateless'}`;
}

export function logsOf(logs: readonly Log[], event: 'ACCEPT' | 'DROP'): Log[] {
  return logs.filter((log) => log.event === event || log.event === 'ALL');
}

export function presentLogColumns({ log, name, severity, meter, label, options }: nb.ACL): AclValues {
  return { log, name, severity, meter, label, options: { 'log-related': options['log-related'] } };
}

/**
 * The log columns of an ACL that `logs` cover. The first log to reach an ACL names it.
 * Where none does, logging under a name that is not Neutron's is an operator's, and stays.
 */
export function logColumns(key: string, logs: readonly Log[], stateful: boolean, facts: LogFacts): AclValues {
  const { settings, releases } = facts;
  const present = facts.observed.find<nb.ACL>('ACL', key)?.row;
  if (logs.length === 0 && !present?.log) return {};
  // Without the plugin, the API neither starts nor stops logging.
  const mayStart = hasServicePlugin(settings, 'log') || present?.log;
  const active = mayStart ? logs.filter((log) => log.enabled) : [];
  if (active.length === 0 && present?.log && present.name && !idOfOvnName(present.name))
    return presentLogColumns(present);
  const names = [...active, ...logs].map((log) => ovnName(log.id));
  // Disabling a log may clear `log` alone (`_set_acls_log`), or the other columns too (`_unset_disabled_acls`).
  if (active.length === 0 && !names.includes(present?.name ?? '')) return {};
  return {
    log: active.length > 0,
    name: oneOf(...names),
    severity: 'info',
    meter: asWritten(releases, ({ traits }) =>
      traits.logsReplies
        ? meterName(settings, stateful)
        : oneOf(meterName(settings), meterName(settings, stateful)),
    ),
    label: asWritten<number>(releases, ({ traits }) =>
      traits.logsReplies ? keepIf((label) => Boolean(label), labelOf(key)) : keep(),
    ),
    options: { 'log-related': since(releases, 'logsReplies', () => 'true') },
  };
}

/** `_set_acls_log` draws a label at random. A hash makes plans repeat. */
function labelOf(key: string): number {
  return createHash('sha256').update(key).digest().readUInt32BE() || 1;
}

/** Whether the common drop logs for the groups, as it did before they had ACLs for that. It then logs for all of them. */
export function commonDropLogsGroups({ releases, observed }: LogFacts): boolean {
  if (!releases.target.traits.groupsLogDrops) return true;
  return (
    mayHold(releases, ({ traits }) => !traits.groupsLogDrops) &&
    commonDropAcls(observed).some(({ log }) => log)
  );
}

/** A group logs what it drops through ACLs of its own, just above the common drop. */
export function loggedDropRows(
  group: string,
  logs: readonly Log[],
  stateful: boolean,
  facts: LogFacts,
): DesiredRow[] {
  const active = logsOf(logs, 'DROP').filter((log) => log.enabled && !log.wholeCloud);
  const { settings, observed, releases } = facts;
  if (active.length === 0 || !releases.writers.some(({ traits }) => traits.groupsLogDrops)) return [];
  const isNeeded = hasServicePlugin(settings, 'log') && !commonDropLogsGroups(facts);
  return allIpTraffic(group, priority.loggedDrop).map((acl) => {
    const key = aclKey(group, acl);
    const present = observed.find<nb.ACL>('ACL', key)?.row;
    // `_create_sg_drop_acls` gives no label, and they gain one when the log is next applied to the group.
    const columns: AclValues =
      present?.label && present.options['log-related']
        ? logColumns(key, active, stateful, facts)
        : {
            log: true,
            name: oneOf(...active.map((log) => ovnName(log.id))),
            severity: 'info',
            meter: meterName(settings),
          };
    return {
      ...aclRow(group, acl, { action: 'drop', ...columns }),
      optional: !isNeeded,
    };
  });
}

/** The meters come with the first enabled log and go with the last log of any kind. */
export function meterRows(logs: readonly Log[], { settings, observed, releases }: LogFacts): DesiredRow[] {
  if (logs.length === 0) return [];
  const needed = hasServicePlugin(settings, 'log') && logs.some((log) => log.enabled);
  return [true, false].flatMap((stateful) => {
    const name = meterName(settings, stateful);
    const isUsed = stateful || releases.target.traits.logsReplies;
    if (!(needed && isUsed) && !observed.find('Meter', name)) return [];
    const share = (limit: number): number => (stateful ? limit : Math.floor(limit / 2));
    const { rate_limit, burst_limit } = settings.network_log;
    return [
      meterTable.row(name, {
        name,
        unit: 'pktps',
        fair: true,
        external_ids: { [externalId.deviceOwner]: METER_OWNER },
      }),
      meterBandTable.row(
        name,
        { action: 'drop', rate: share(rate_limit), burst_size: share(burst_limit) },
        { parent: ref('Meter', name) },
      ),
    ];
  });
}
