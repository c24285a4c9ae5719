// segmenthostmappings says which hosts reach which segments. Routed networks are scheduled by it.
import type { Chassis } from '@ovnkeeper/ovn';
import { chunks, groupBy, rowsWhere, type Selection } from '../db/bulk.js';
import { fromJsonColumn } from '../db/json-column.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { unitKey } from '../resources/names.js';
import { writeSegmentHosts } from '../store/segment-hosts.js';
import { hasServicePlugin } from '../settings/plugins.js';
import type { Settings } from '../settings/settings.js';
import type { SqlChange, SqlPlan } from '../extension/sql-change.js';

export interface SegmentHostChange {
  readonly kind: 'insert' | 'delete';
  readonly host: string;
  readonly segmentId: string;
  readonly networkId: string;
  readonly networkName: string;
  readonly physnet: string;
}

export interface SegmentHostOptions {
  db: Database;
  settings: Settings;
  /** The chassis that the southbound database has now. */
  chassis: () => readonly Chassis[];
  /** @internal The hosts whose chassis are expected back. They lose no mapping. */
  awaitedHosts?: Iterable<string>;
}

/** Agents that report through RPC and get mappings too, with the mechanism driver that binds their ports. */
const driverOfAgentType: Readonly<Record<string, string>> = {
  'NIC Switch agent': 'sriovnicswitch',
  'Baremetal Node': 'baremetal',
};

/** The repairs for the hosts that have a chassis. The mappings of other hosts belong to other agents. */
export async function planSegmentHosts(options: SegmentHostOptions): Promise<SqlPlan> {
  const chassis = options.chassis();
  const differences = await findDifferences(
    options,
    chassis.map((one) => one.hostname),
  );
  const bySegment = groupBy(differences, ({ segmentId, kind }) => `${segmentId} ${kind}`);
  const changes = [...bySegment.values()].flatMap((alike) => asSqlChange(alike, options) ?? []);
  const findings = chassis.flatMap(({ name, hostname, problems }) =>
    problems.map((problem) => ({
      unit: 'global' as const,
      severity: 'warning' as const,
      message: `chassis ${name} on ${hostname}: ${problem}`,
    })),
  );
  return { changes, findings };
}

/** The changes are all of one kind and one segment. */
function asSqlChange(
  alike: readonly SegmentHostChange[],
  options: SegmentHostOptions,
): SqlChange | undefined {
  const [first] = alike;
  if (!first) return undefined;
  const { kind, segmentId, physnet } = first;
  const hosts = alike.map((change) => change.host);
  const verb = kind === 'insert' ? 'is reached by' : 'is no longer reached by';
  return {
    unit: unitKey('network', first.networkId),
    name: first.networkName,
    kind,
    table: 'segmenthostmappings',
    summary: `segment ${segmentId} on ${physnet} ${verb} ${hosts.join(', ')}`,
    async apply() {
      const left = await findDifferences(options, hosts, [segmentId]);
      await write(
        options.db,
        left.filter((change) => change.kind === kind),
      );
    },
  };
}

/** Brings the mappings of these hosts in line. A host without a chassis keeps only those of its other agents. */
export async function syncSegmentHosts(
  options: SegmentHostOptions,
  hosts: readonly string[],
): Promise<SegmentHostChange[]> {
  const changes = await findDifferences(options, hosts);
  await write(options.db, changes);
  return changes;
}

async function write(db: Database, changes: readonly SegmentHostChange[]): Promise<void> {
  for (const some of chunks(changes))
    await inTransaction(db, (transaction) => writeSegmentHosts(transaction, some));
}

// Neutron's collation ignores case.
const hostKey = (host: string): string => host.toLowerCase();

async function findDifferences(
  { db, settings, chassis: presentChassis, awaitedHosts = [] }: SegmentHostOptions,
  hostnames: readonly string[],
  segmentIds: Selection = 'all',
): Promise<SegmentHostChange[]> {
  const chassis = groupBy(presentChassis(), (one) => hostKey(one.hostname));
  // An empty southbound database is one that is being rebuilt, not a cloud without hosts.
  const awaited = new Set([...awaitedHosts].map(hostKey));
  const mayDelete = (host: string): boolean => chassis.has(host) || (chassis.size > 0 && !awaited.has(host));
  const hosts = [...new Map(hostnames.filter(Boolean).map((host) => [hostKey(host), host])).values()].sort();

  const mappingQuery = db.selectFrom('segmenthostmappings').selectAll();
  const mappings = groupBy(
    await rowsWhere(
      segmentIds === 'all' ? mappingQuery : mappingQuery.where('segment_id', 'in', segmentIds),
      'host',
      hosts,
    ),
    (row) => hostKey(row.host),
  );
  const agentQuery = db.selectFrom('agents').select(['host', 'agent_type', 'configurations']);
  const agents = groupBy(await rowsWhere(agentQuery, 'host', hosts), (agent) => hostKey(agent.host));
  const segmentQuery = db
    .selectFrom('networksegments as segment')
    .innerJoin('networks', 'networks.id', 'segment.network_id')
    .select(['segment.id', 'network_id', 'networks.name', 'physical_network', 'network_type'])
    .orderBy('segment.id');
  const segments = await rowsWhere(
    segmentQuery.where('network_type', 'in', ['flat', 'vlan']),
    'segment.id',
    segmentIds,
  );

  return hosts.flatMap((host) => {
    const mapped = new Set(mappings.get(hostKey(host))?.map((row) => row.segment_id));
    const { wanted, tolerated } = physnetsOfHost(
      chassis.get(hostKey(host)) ?? [],
      agents.get(hostKey(host)) ?? [],
      settings,
    );
    return segments.flatMap(({ id, network_id, name, physical_network }): SegmentHostChange[] => {
      const physnet = physical_network ?? '';
      const isRight = mapped.has(id)
        ? !mayDelete(hostKey(host)) || wanted.has(physnet) || tolerated(physnet)
        : !wanted.has(physnet);
      if (isRight) return [];
      const kind = mapped.has(id) ? 'delete' : 'insert';
      return [{ kind, host, segmentId: id, networkId: network_id, networkName: name ?? '', physnet }];
    });
  });
}

interface Agent {
  agent_type: string;
  configurations: string;
}

function physnetsOfHost(
  chassis: readonly Chassis[],
  agents: readonly Agent[],
  settings: Settings,
): { wanted: Set<string>; tolerated: (physnet: string) => boolean } {
  const isServed = (agent: Agent): boolean =>
    hasServicePlugin(settings, 'segments') &&
    settings.ml2.mechanism_drivers.includes(driverOfAgentType[agent.agent_type] ?? '');
  const ofAnyAgent = new Set(agents.flatMap(physnetsOfAgent));
  // A mapping that cannot be read may be a typing mistake for one that is still there.
  const isInDoubt = chassis.some((one) => one.problems.length > 0);
  return {
    wanted: new Set([
      ...chassis.flatMap((one) => one.physnets),
      ...agents.filter(isServed).flatMap(physnetsOfAgent),
    ]),
    tolerated: (physnet) => isInDoubt || ofAnyAgent.has(physnet),
  };
}

function physnetsOfAgent(agent: Agent): string[] {
  const configurations = fromJsonColumn(agent.configurations);
  return ['bridge_mappings', 'device_mappings', 'interface_mappings'].flatMap((key) =>
    Object.keys(configurations[key] ?? {}),
  );
}
