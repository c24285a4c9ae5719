import { wire, type OvsdbAccess } from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';

const PORTS_PER_NETWORK = 50;
const REMOTE_CHASSIS = 200;
const NETWORKS_PER_TRANSACTION = 20;

export const LOCAL_CHASSIS = 'local';
/** Every network uses the same addresses. This is its first instance's. */
export const FIRST_ADDRESS = '192.0.2.3';

export interface SyntheticNetwork {
  id: string;
  firstInstance: string;
  firstBinding: string;
  /** The bindings of its other instances. */
  others: string[];
}

export interface SyntheticCloud {
  networks: SyntheticNetwork[];
  /** Moves each network's first instance to the local chassis, in one transaction. */
  bindHere(networks: readonly SyntheticNetwork[]): Promise<unknown>;
  /** Gives each of the network's other ports to a new instance on the local chassis. */
  replaceGuests(network: SyntheticNetwork): Promise<unknown>;
}

/** Fills an empty southbound database. The local chassis has no port yet. */
export async function buildCloud(
  sb: OvsdbAccess,
  bindings: number,
  atLeastNetworks: number,
): Promise<SyntheticCloud> {
  const local = randomUUID();
  const remote = Array.from({ length: REMOTE_CHASSIS }, () => randomUUID());
  await sb.transact(
    { op: 'insert', table: 'SB_Global', row: {} },
    ...chassisRows(local, LOCAL_CHASSIS, 1),
    ...remote.flatMap((uuid, index) => chassisRows(uuid, `remote${index}`, index + 2)),
  );

  const count = Math.max(Math.ceil(bindings / PORTS_PER_NETWORK), atLeastNetworks);
  const portsEach = Math.round(bindings / count);
  const networks = Array.from({ length: count }, () => ({
    id: randomUUID(),
    firstInstance: randomUUID(),
    firstBinding: randomUUID(),
    others: Array.from({ length: portsEach - 2 }, () => randomUUID()),
  }));
  for (let start = 0; start < count; start += NETWORKS_PER_TRANSACTION) {
    const batch = networks.slice(start, start + NETWORKS_PER_TRANSACTION);
    await sb.transact(
      ...batch.flatMap((network, index) => networkRows(network, start + index + 1, portsEach, remote)),
    );
  }

  const bind = (binding: string): object => ({
    op: 'update',
    table: 'Port_Binding',
    where: wire.whereUuid(binding),
    row: { chassis: wire.uuid(local) },
  });
  const giveAway = (binding: string): object => ({
    op: 'mutate',
    table: 'Port_Binding',
    where: wire.whereUuid(binding),
    mutations: [
      ['external_ids', 'delete', 'neutron:device_id'],
      ['external_ids', 'insert', wire.map({ 'neutron:device_id': randomUUID() })],
    ],
  });
  return {
    networks,
    bindHere: (chosen) => sb.transact(...chosen.map(({ firstBinding }) => bind(firstBinding))),
    replaceGuests: ({ others }) => sb.transact(...others.map(bind), ...others.map(giveAway)),
  };
}

function chassisRows(uuid: string, name: string, host: number): object[] {
  const encap = randomUUID();
  return [
    {
      op: 'insert',
      table: 'Encap',
      uuid: encap,
      row: { type: 'geneve', ip: `198.51.100.${host}`, chassis_name: name },
    },
    { op: 'insert', table: 'Chassis', uuid, row: { name, hostname: name, encaps: wire.uuid(encap) } },
    { op: 'insert', table: 'Chassis_Private', row: { name, chassis: wire.uuid(uuid) } },
  ];
}

/** The metadata port, the first instance's unbound port, and ports on the other chassis. */
function networkRows(
  network: SyntheticNetwork,
  key: number,
  ports: number,
  remote: readonly string[],
): object[] {
  const datapath = randomUUID();
  const name = `neutron-${network.id}`;
  const port = (index: number): object => {
    const address = `192.0.2.${index + 2}`;
    const labels = {
      cidrs: `${address}/24`,
      device_id: [`ovnmeta-${network.id}`, network.firstInstance][index] ?? randomUUID(),
      device_owner: index === 0 ? 'network:distributed' : 'compute:nova',
      host_id: 'compute',
      mtu: '1442',
      network_name: name,
      port_capabilities: '',
      port_name: '',
      project_id: '7c3246065b83423e8243ed16a274acda',
      revision_number: '4',
      security_group_ids: network.id,
      vnic_type: 'normal',
    };
    const row = {
      logical_port: randomUUID(),
      datapath: wire.uuid(datapath),
      tunnel_key: index + 1,
      type: index === 0 ? 'localport' : '',
      mac: `fa:16:3e:00:00:${index.toString(16).padStart(2, '0')} ${address}`,
      chassis: index < 2 ? wire.set() : wire.uuid(remote[(key * ports + index) % remote.length] ?? ''),
      external_ids: ['map', Object.entries(labels).map(([label, value]) => [`neutron:${label}`, value])],
    };
    return {
      op: 'insert',
      table: 'Port_Binding',
      uuid: index === 1 ? network.firstBinding : (network.others[index - 2] ?? randomUUID()),
      row,
    };
  };
  return [
    {
      op: 'insert',
      table: 'Datapath_Binding',
      uuid: datapath,
      row: { tunnel_key: key, external_ids: wire.map({ name }) },
    },
    ...Array.from({ length: ports }, (_, index) => port(index)),
  ];
}
