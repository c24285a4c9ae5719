// The health of OVN's clusters, from what each listed member says in its `_Server` database.
import { ovnEndpoint, type Settings } from '@ovnkeeper/neutron';
import { northbound, southbound } from '@ovnkeeper/ovn';
import { connect, listRemotes, messageOf, type TlsOptions } from '@ovnkeeper/ovsdb';
import type { Finding } from '../finding.js';
import type { Readings } from './readings.js';

export const SERVER_TIMEOUT_MS = 5000;
export const SIDES = { nb: northbound.name, sb: southbound.name } as const;

interface Member {
  remote: string;
  model?: unknown;
  clusterId?: unknown;
  /** Why it serves nothing. */
  fault: string | undefined;
}

export async function clusterFindings(settings: Settings, readings: Readings): Promise<Finding[]> {
  const findings = (['nb', 'sb'] as const).map(async (side) => {
    const { remotes, tls } = ovnEndpoint(settings, side);
    const members = await Promise.all(listRemotes(remotes).map((remote) => ask(remote, tls, SIDES[side])));
    for (const { remote, fault } of members)
      readings.members.push({ database: side, remote, up: fault === undefined });
    return judge(side, members);
  });
  return (await Promise.all(findings)).flat();
}

async function ask(remote: string, tls: TlsOptions | undefined, database: string): Promise<Member> {
  try {
    const limits = { connectTimeoutMs: SERVER_TIMEOUT_MS, timeoutMs: SERVER_TIMEOUT_MS };
    const client = await connect({ name: '_Server' }, { remotes: remote, tls, leaderOnly: false, ...limits });
    const [row] = await client
      .select('Database', [['name', '==', database]], ['model', 'connected', 'cid'])
      .finally(() => client.close());
    if (!row) return { remote, fault: `${remote} does not have the database` };
    const others = row.model === 'relay' ? 'its source' : 'a majority';
    return {
      remote,
      model: row.model,
      clusterId: row.cid,
      fault: row.connected ? undefined : `${remote} is out of touch with ${others}`,
    };
  } catch (error) {
    return { remote, fault: messageOf(error).replace(/^cannot connect to _Server: /, '') };
  }
}

function judge(side: keyof typeof SIDES, members: readonly Member[]): Finding[] {
  const cluster = `the ${side.toUpperCase()} cluster`;
  const finding = (
    code: string,
    severity: Finding['severity'],
    message: string,
    advice: string,
  ): Finding[] => [
    {
      code,
      severity,
      resource: `database:${side}`,
      message,
      advice: `${advice} On each member: ovs-appctl -t ovn${side}_db.ctl cluster/status ${SIDES[side]}`,
    },
  ];
  const clustered = members.filter(({ model }) => model === 'clustered');
  const serving = clustered.filter(({ fault }) => fault === undefined);
  const faults = members.flatMap(({ fault }) => fault ?? []);
  if (clustered.length > 0 && serving.length === 0)
    return finding(
      'raft-no-majority',
      'critical',
      `${cluster} has no majority: ${faults.join('; ')}`,
      'Start the members that are down, or mend the network between them.',
    );
  if (new Set(serving.map(({ clusterId }) => clusterId)).size > 1) {
    const ids = serving.map(({ remote, clusterId }) => `${remote} is in ${String(clusterId).slice(0, 8)}`);
    return finding(
      'raft-split',
      'critical',
      `${cluster} is several clusters: ${ids.join(', ')}`,
      'Decide which has the right data, and join the other servers to it anew.',
    );
  }
  // Of standalone servers only one runs at a time.
  if (faults.length === 0 || !members.some(({ model }) => model === 'clustered' || model === 'relay'))
    return [];
  return finding(
    'raft-member-down',
    'warning',
    `${faults.length} of the ${members.length} servers of ${cluster} cannot be used: ${faults.join('; ')}`,
    'Bring them back before another fails.',
  );
}
