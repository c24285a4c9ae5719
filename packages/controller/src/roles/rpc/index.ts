import { hasServicePlugin, type Settings } from '@ovnkeeper/neutron';
import { ConfigError } from '@ovnkeeper/oslo-config';
import { RpcTransport, type TransportOptions } from '@ovnkeeper/oslo-messaging';
import { describeError } from '@ovnkeeper/service';
import type { Controller, Enqueue, Role } from '../../controller.js';
import { lostTogether } from '../../shared/lost-chassis.js';
import { alignSegmentHosts } from '../../shared/segment-hosts.js';
import { SRIOV_AGENT } from './agent-kinds.js';
import { reportToPlacement } from './reports/agent-placement.js';
import { rpcController } from './rpc-controller.js';
import { sriovVnicTypes } from './devices/sriov-binding.js';

/** Nothing, unless `transport_url` names a broker and `rpc_workers` is not 0. */
export const rpcControllers: Role = (settings) => {
  const connection = connectionOf(settings);
  if (!connection) return [];

  const mapsSegments = hasServicePlugin(settings, 'segments');
  const reportsBandwidth = hasServicePlugin(settings, 'placement') && sriovVnicTypes(settings).length > 0;
  const segments = followUp({
    name: 'rpc-segments',
    watch: (context) => void lostTogether(context),
    reconcile: (hosts, turn) => alignSegmentHosts(turn, hosts),
  });
  const placement = followUp({
    name: 'rpc-placement',
    batchSize: 1,
    async reconcile(hosts, turn) {
      for (const host of hosts) await reportToPlacement(host, turn);
    },
  });
  /** The first report that this process hears counts as a start: the last process may have died before mapping. */
  const heardHosts = new Set<string>();
  const rpc = rpcController(connection, ({ agent_type, host, start_flag }, { previous }) => {
    // An agent reads its devices and networks from its config files, so only a start changes them.
    const started = start_flag === true || !previous;
    if (mapsSegments && (started || !heardHosts.has(host))) segments.add(host);
    heardHosts.add(host);
    const needsPlacement = agent_type === SRIOV_AGENT && (started || !previous.resources_synced);
    if (reportsBandwidth && needsPlacement) placement.add(host);
  });
  return [rpc, segments.controller, placement.controller];
};

function connectionOf(settings: Settings): TransportOptions | undefined {
  const { transport_url: url, rpc_workers, control_exchange: exchange } = settings.DEFAULT;
  if (!url || url.startsWith('fake:') || rpc_workers === 0) return undefined;
  const connection = { url, exchange, rabbit: settings.oslo_messaging_rabbit };
  try {
    // This connects to nothing. It makes a mistake in the settings stop the start.
    new RpcTransport(connection);
  } catch (error) {
    throw new ConfigError(describeError(error));
  }
  return connection;
}

/** Work on a host that follows from a report. It is queued, so that the agent does not wait for it. */
function followUp(work: Pick<Controller, 'name' | 'watch' | 'reconcile' | 'batchSize'>): {
  controller: Controller;
  add: (host: string) => void;
} {
  let enqueue: Enqueue | undefined;
  const controller: Controller = {
    ...work,
    runsOn: 'every-server',
    watch(context, add) {
      enqueue = add;
      work.watch?.(context, add);
    },
  };
  return { controller, add: (host) => enqueue?.(host) };
}
