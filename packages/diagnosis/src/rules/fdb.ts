// A switch that has learnt a MAC on the wrong port may send that MAC's frames there, and no longer floods them.
import { idOfOvnName, unitKey } from '@ovnkeeper/neutron';
import type { sb } from '@ovnkeeper/ovn';
import type { Finding } from '../finding.js';
import type { Sources } from '../state/inspector.js';
import { equalTo, readRows } from '../state/read-rows.js';
import { label } from '../words.js';

const PORT_COLUMNS = ['logical_port', 'datapath', 'tunnel_key', 'type', 'mac', 'options'] as const;
type Port = Pick<sb.PortBinding, (typeof PORT_COLUMNS)[number]>;

const macsOf = ({ mac }: Port): string[] => mac.map((entry) => entry.replace(/ .*/, '').toLowerCase());

/** The stale rows of `FDB` for these MACs. A MAC that is no port's may be anywhere behind a port that exists. */
export async function fdbFindings(sources: Sources, macs: readonly string[] | 'all'): Promise<Finding[]> {
  const sb = await sources.sb();
  const columns = ['mac', 'dp_key', 'port_key'] as const;
  const learnt = await readRows(sb, 'FDB', columns, macs === 'all' ? undefined : equalTo('mac', macs));
  const keys = learnt.map((row) => row.dp_key);
  const switches = await readRows(
    sb,
    'Datapath_Binding',
    ['tunnel_key', 'external_ids'],
    equalTo('tunnel_key', keys),
  );
  const uuids = switches.map((row) => row._uuid);
  const ports = await readRows(sb, 'Port_Binding', PORT_COLUMNS, equalTo('datapath', uuids));

  const switchWith = new Map(switches.map((row) => [row.tunnel_key, row]));
  const portAt = new Map(ports.map((port) => [`${port.datapath} ${port.tunnel_key}`, port]));
  const instances = ports.filter(({ type }) => type === '');
  const ownerOf = new Map(
    instances.flatMap((port) => macsOf(port).map((mac) => [`${port.datapath} ${mac}`, port])),
  );
  const stale = new Map<string, Finding>();
  for (const { _uuid, mac, dp_key, port_key } of learnt) {
    const { _uuid: datapath, external_ids: names } = switchWith.get(dp_key) ?? {};
    const [port, owner] = [portAt.get(`${datapath} ${port_key}`), ownerOf.get(`${datapath} ${mac}`)];
    // A physical network that learns hears the instances of other hosts too.
    if (port && (!owner || macsOf(port).includes(mac) || port.options.localnet_learn_fdb === 'true'))
      continue;
    const networkId = idOfOvnName(names?.name ?? '');
    const place = networkId ? label('network', networkId, names?.name2) : `datapath ${dp_key}`;
    const where = !port
      ? 'a port that is gone'
      : port.type === 'localnet'
        ? 'its physical network'
        : label('port', port.logical_port);
    stale.set(_uuid, {
      code: 'stale-fdb',
      severity: 'warning',
      resource: owner ? unitKey('port', owner.logical_port) : networkId && unitKey('network', networkId),
      message: `${place} has learnt ${mac}${owner ? `, the MAC of ${label('port', owner.logical_port)},` : ''} on ${where}`,
      advice: `${port ? 'If it comes back, look for a loop there.' : 'A running ovn-northd removes such a row in time.'} Delete it: ovn-sbctl destroy FDB ${_uuid}`,
    });
  }
  // A port that went between the reads took its rows with it.
  const suspects = learnt.flatMap(({ _uuid, mac }) => (stale.has(_uuid) ? mac : []));
  const remaining = await readRows(sb, 'FDB', ['mac'], equalTo('mac', suspects));
  return remaining.flatMap(({ _uuid }) => stale.get(_uuid) ?? []);
}
