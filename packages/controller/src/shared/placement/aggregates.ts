import type { ServiceClient } from '@ovnkeeper/keystone';
import { hasServicePlugin, hostsOfRoutedSegments } from '@ovnkeeper/neutron';
import { did } from '@ovnkeeper/runtime';
import type { Context } from '../../context.js';
import { PlacementApi } from './api.js';

interface Aggregate {
  readonly id: number;
  readonly uuid: string;
  readonly name: string;
  readonly hosts: readonly string[];
}

type Surroundings = Pick<Context, 'db' | 'settings' | 'logger' | 'dryRun' | 'services'> & {
  signal?: AbortSignal;
};

/**
 * Puts these hosts in the Nova aggregate of each routed segment that SQL maps them to, and takes them out
 * of the other segments' aggregates. It compares states, so after a throw it can simply be called again.
 */
export async function alignSegmentAggregates(context: Surroundings, hosts: readonly string[]): Promise<void> {
  const { nova } = context.services;
  if (!nova || hosts.length === 0 || !hasServicePlugin(context.settings, 'segments')) return;
  const routed = await hostsOfRoutedSegments(context.db);
  if (routed.size === 0) return;

  const call = novaCalls(nova, context.signal);
  const { aggregates } = (await call('/os-aggregates')) as { aggregates: Aggregate[] };
  let computeHosts: Promise<string[] | undefined> | undefined;

  for (const [segmentId, mapped] of routed) {
    const aggregate = await findAggregate(context, segmentId, aggregates);
    if (!aggregate) continue;
    for (const host of hosts.filter((each) => mapped.has(each) !== aggregate.hosts.includes(each))) {
      const action = mapped.has(host) ? 'add_host' : 'remove_host';
      // Gateway nodes are mapped too, and Nova would refuse them at every sweep.
      if (mapped.has(host) && (await (computeHosts ??= listComputeHosts(call)))?.includes(host) === false)
        continue;
      await call(`/os-aggregates/${aggregate.id}/action`, { [action]: { host } }, [404, 409]);
      did(context, { action, host, segmentId }, "change a segment's aggregate in Nova");
    }
  }
}

async function findAggregate(
  { services, signal }: Surroundings,
  segmentId: string,
  aggregates: readonly Aggregate[],
): Promise<Aggregate | undefined> {
  const named = aggregates.find(({ name }) => name === `Neutron segment id ${segmentId}`);
  if (named || !services.placement) return named;
  // It may have been renamed. The segment's provider in Placement still points at it.
  const [uuid] = await new PlacementApi(services.placement, signal).aggregatesOf(segmentId);
  return aggregates.find((aggregate) => aggregate.uuid === uuid);
}

type NovaCall = (path: string, body?: object, tolerated?: readonly number[]) => Promise<unknown>;

function novaCalls(nova: ServiceClient, signal: AbortSignal | undefined): NovaCall {
  return async (path, body, tolerated = []) => {
    const method = body ? 'POST' : 'GET';
    // Aggregates have UUIDs from this version on.
    const headers = { 'openstack-api-version': 'compute 2.41', 'x-openstack-nova-api-version': '2.41' };
    const { status, body: answer } = await nova.request({
      method,
      path,
      headers,
      body,
      signal,
    });
    if (status < 300) return answer;
    if (tolerated.includes(status)) return undefined;
    throw new Error(`Nova answered ${method} ${path} with HTTP ${status}`);
  };
}

/** Undefined if Nova's policy does not let us ask. */
async function listComputeHosts(call: NovaCall): Promise<string[] | undefined> {
  const body = await call('/os-services?binary=nova-compute', undefined, [403, 404]);
  return (body as { services?: { host: string }[] } | undefined)?.services?.map(({ host }) => host);
}
