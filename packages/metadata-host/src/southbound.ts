import type { sb, Southbound } from '@ovnkeeper/ovn';
import type { Client, Condition, Monitored, Replica } from '@ovnkeeper/ovsdb';

// No row is wanted until the chassis' name is known.
const TABLES = {
  SB_Global: ['nb_cfg'],
  Chassis: { columns: ['name'], anyOf: [] },
  Chassis_Private: { columns: ['name', 'external_ids'], anyOf: [] },
  Datapath_Binding: { columns: ['external_ids'], anyOf: [] },
  Port_Binding: {
    columns: ['logical_port', 'type', 'datapath', 'chassis', 'additional_chassis', 'mac', 'external_ids'],
    anyOf: [],
  },
} as const;

type Tables = Monitored<Southbound, typeof TABLES>;
type PortBinding = Tables['Port_Binding'];
export type SouthboundReplica = Replica<Tables, Southbound>;

export function monitorSouthbound(
  client: Client<Southbound>,
  signal: AbortSignal,
): Promise<SouthboundReplica> {
  return client.monitor(TABLES, { signal });
}

/** A logical switch that has a port on this chassis. */
export interface LocalDatapath {
  uuid: string;
  /** Undefined until its Datapath_Binding has arrived. */
  networkId: string | undefined;
  bindings: PortBinding[];
  metadataPort: PortBinding | undefined;
}

const INSTANCE_PORT_TYPES = ['', 'external', 'localport'];
const METADATA_OWNER = 'network:distributed';

/** `chassis` is the UUID of the Chassis row. A port is local on both ends of a live migration. */
export function localDatapaths(replica: SouthboundReplica, chassis: string): LocalDatapath[] {
  const byDatapath = new Map<string, PortBinding[]>();
  for (const row of replica.rows('Port_Binding').toSorted((a, b) => (a._uuid < b._uuid ? -1 : 1))) {
    if (row.datapath === undefined) continue;
    const rows = byDatapath.get(row.datapath) ?? [];
    rows.push(row);
    byDatapath.set(row.datapath, rows);
  }
  const isLocal = (row: PortBinding): boolean =>
    INSTANCE_PORT_TYPES.includes(row.type) &&
    (row.chassis === chassis || row.additional_chassis.includes(chassis));

  return [...byDatapath]
    .map(([uuid, rows]) => ({
      uuid,
      networkId: replica.get('Datapath_Binding', uuid)?.external_ids.name?.replace(/^neutron-/, ''),
      bindings: rows.filter(isLocal),
      metadataPort: metadataPortAmong(rows),
    }))
    .filter(({ bindings }) => bindings.length > 0)
    .sort((a, b) => (a.uuid < b.uuid ? -1 : 1));
}

function metadataPortAmong(rows: readonly PortBinding[]): PortBinding | undefined {
  const candidates = rows.filter(
    (row) => row.type === 'localport' && row.external_ids['neutron:device_owner'] === METADATA_OWNER,
  );
  return candidates.find(isNamedAsMetadataPort) ?? candidates[0];
}

/** The health-check ports of older load balancers have a metadata port's type and owner, but not this. */
function isNamedAsMetadataPort({ external_ids }: PortBinding): boolean {
  return external_ids['neutron:device_id']?.startsWith('ovnmeta') === true;
}

export type Conditions = Parameters<SouthboundReplica['setConditions']>[0];

/** The rows that this chassis needs. `searched` holds the datapaths whose metadata port was asked for in vain. */
export function conditionsFor(
  chassis: { name: string; uuid: string | undefined },
  datapaths: readonly LocalDatapath[],
  searched: ReadonlySet<string>,
): Conditions {
  const boundHere: Condition<sb.PortBinding>[] = chassis.uuid
    ? [
        ['chassis', '==', chassis.uuid],
        ['additional_chassis', 'includes', [chassis.uuid]],
      ]
    : [];
  return {
    Chassis: [['name', '==', chassis.name]],
    Chassis_Private: [['name', '==', chassis.name]],
    Datapath_Binding: datapaths.map(({ uuid }) => ['_uuid', '==', uuid]),
    Port_Binding: [
      ...boundHere,
      ...datapaths.flatMap((each) => metadataPortConditions(each, searched.has(each.uuid))),
    ],
  };
}

/**
 * A monitor's conditions are ORed, so "the localport of this datapath" cannot be asked for. The port is
 * searched by Neutron's labels and, failing that, among all of the datapath's ports. Once found it is
 * followed by name, which is the cheapest test for the server to run on each change in the cloud.
 */
function metadataPortConditions(datapath: LocalDatapath, searched: boolean): Condition<sb.PortBinding>[] {
  const { metadataPort: found, bindings, uuid } = datapath;
  const network = bindings[0]?.external_ids['neutron:network_name'];
  const labels = { 'neutron:device_owner': METADATA_OWNER, 'neutron:network_name': network ?? '' };
  const byLabels: Condition<sb.PortBinding> = ['external_ids', 'includes', labels];
  if (!found) return [searched || network === undefined ? ['datapath', '==', uuid] : byLabels];

  const byName: Condition<sb.PortBinding> = ['logical_port', '==', found.logical_port];
  // A lookalike must give way when the true port appears.
  return isNamedAsMetadataPort(found) ? [byName] : [byName, byLabels];
}
