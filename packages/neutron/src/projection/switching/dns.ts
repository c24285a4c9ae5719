// The DNS row of a switch. Its unit has the switch's id.
import type { nb } from '@ovnkeeper/ovn';
import { running, since, type Writer } from '../../releases/releases.js';
import { keep, keepIf, oneOf, ref, type Desired, type Entry } from '@ovnkeeper/revision-sync';
import { groupBy, narrowed, type Selection } from '../../db/bulk.js';
import { nothing, type Facts, type Source, type Units } from '../../extension/extension.js';
import { deviceOwner, ovnName, sortedWords, unitKey } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import { loadDnsNames, type DnsName } from '../../resources/dns-names.js';
import { dnsRecordsOf, type DnsRecord } from './dns-records.js';
import { loadBoundSegments } from '../../resources/port-details.js';
import { dnsTable } from './tables.js';
import {
  checkLayout,
  loadNetworksOfSwitches,
  networkOfSwitch,
  switchIdOf,
  switchIdsOf,
} from '../../resources/switch-layout.js';
import type { Wanted } from '../../extension/table.js';
import { adopting } from '../../extension/adoption.js';

export interface NamedPort {
  port: Port;
  dns: DnsName;
}

export async function loadDnsUnits(ids: Selection, source: Source): Promise<Units> {
  const { sql, resources, settings } = source;
  const networks = await loadNetworksOfSwitches(ids, source);
  const names = await loadDnsNames(
    sql,
    'ports.network_id',
    narrowed(ids, () => networks.map(({ id }) => id)),
  );
  const portIds = narrowed(ids, () => names.keys());
  await resources.loadPorts(portIds);
  const boundSegments = await loadBoundSegments(
    settings.ovn.logical_switch_per_vlan_segment ? portIds : [],
    source,
  );

  const named = [...names]
    .map(([id, dns]) => ({ port: resources.port(id), dns }))
    .filter(({ port }) => port.fixedIps.length > 0 && port.deviceOwner !== deviceOwner.floatingIp);
  const bySwitch = groupBy(named, ({ port }) =>
    switchIdOf(port, resources.network(port.networkId), { settings, boundSegments }),
  );
  return {
    ids: () => [...bySwitch.keys()].filter((id) => id !== undefined),
    project: (id) => projectDns(id, networkOfSwitch(id, resources), bySwitch.get(id) ?? [], source),
  };
}

export function projectDns(
  switchId: string,
  network: Network | undefined,
  ports: readonly NamedPort[],
  facts: Facts,
): Desired {
  const key = ovnName(switchId);
  if (network) checkLayout(network, facts);
  if (!network || !switchIdsOf(network, facts.settings).includes(switchId)) return leftBehind(key, facts);

  const records = mergeRecords(ports, network, facts);
  const row = dnsTable.row(
    key,
    {
      records,
      options: {
        'ovn-owned': since(running(facts.releases), 'dnsOwnedOption', (writer) => ovnOwned(ports, writer)),
      },
      external_ids: { ls_name: key },
    },
    {
      optional: ports.length === 0,
      memberOf: [{ holder: ref('Logical_Switch', key), column: 'dns_records' }],
    },
  );
  return {
    name: network.name,
    rows: [adopting(row, facts.observed, () => rowsWithOnly(records, key, facts))],
    changedAt: ports.reduce((latest, { port }) => Math.max(latest, port.changedAt), 0),
    needs: () => [unitKey('network', switchId)],
  };
}

/** The rows that this switch alone has, and that hold none but these names. An operator's own row has others. */
function rowsWithOnly(records: object, switchName: string, { observed }: Facts): Entry<nb.DNS>[] {
  const uuids = observed.find<nb.LogicalSwitch>('Logical_Switch', switchName)?.row.dns_records ?? [];
  return uuids
    .flatMap((uuid) => observed.get<nb.DNS>('DNS', uuid) ?? [])
    .filter(({ row }) => {
      const names = Object.keys(row.records);
      const isShared = observed.holders('Logical_Switch', 'dns_records', row._uuid).length > 1;
      return !isShared && names.length > 0 && names.every((name) => name in records);
    });
}

/** `delete_network` does not delete the row with its network. An empty one is no drift. */
function leftBehind(key: string, { observed }: Facts): Desired {
  const present = observed.find<nb.DNS>('DNS', key);
  if (!present || Object.keys(present.row.records).length > 0) return nothing;
  return {
    rows: [
      dnsTable.row(
        key,
        { options: { 'ovn-owned': keep() }, external_ids: { ls_name: key } },
        { optional: true },
      ),
    ],
  };
}

function mergeRecords(
  ports: readonly NamedPort[],
  network: Network,
  facts: Facts,
): Record<string, Wanted<string>> {
  // The names are users' text, so the object must inherit none.
  const records = Object.create(null) as Record<string, Wanted<string>>;
  const rivals: DnsRecord[] = [];
  for (const { port, dns } of ports) {
    for (const record of dnsRecordsOf(port, dns, network, facts.settings)) {
      if (records[record[0]] === undefined) records[record[0]] = record[1];
      else rivals.push(record);
    }
  }
  // Several ports may have one name, and any of them may hold the record.
  for (const [name, others] of groupBy(rivals, ([rival]) => rival)) {
    const values = new Set([records[name] as string, ...others.map(([, value]) => value)].map(sortedWords));
    records[name] = keepIf(
      (present) => typeof present === 'string' && values.has(sortedWords(present)),
      records[name] as string,
    );
  }
  return records;
}

/** `add_txns_to_sync_port_dns_records` sets the option only on its second write to a row. A port that has come up has caused one. */
function ovnOwned(ports: readonly NamedPort[], { settings }: Writer): Wanted<string> {
  if (settings.ovn.dns_records_ovn_owned) return 'true';
  const mayBeWrittenOnce = ports.length < 2 && ports[0]?.port.status !== 'ACTIVE';
  return mayBeWrittenOnce ? oneOf('false', undefined) : 'false';
}
