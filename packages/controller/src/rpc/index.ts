import { hasServicePlugin, type Settings } from '@ovnkeeper/neutron';
import { ConfigError } from '@ovnkeeper/oslo-config';
import { RpcTransport, type TransportOptions } from '@ovnkeeper/oslo-messaging';
import { describeError } from '@ovnkeeper/service';
import type { Turn } from '../context.js';
import type { Controller, Enqueue, Role } from '../controller.js';
import { syncSegmentHost } from '../gateways/index.js';
import { SRIOV_AGENT } from './agent-kinds.js';
import { reportToPlacement } from './agent-placement.js';
import { rpcController } from './rpc-controller.js';
import { sriovVnicTypes } from './sriov-binding.js';

/** Nothing, unless `transport_url` names a broker and `rpc_workers` is not 0. */
export const rpcControllers: Role = (settings) => {
  const connection = connectionOf(settings);
  if (!connection) return [];

  const mapsSegments = hasServicePlugin(settings, 'segments');
  const reportsBandwidth = hasServicePlugin(settings, 'placement') && sriovVnicTypes(settings).length > 0;
  const segments = followUp('rpc-segments', (host, turn) => syncSegmentHost(turn, host));
  const placement = followUp('rpc-placement', reportToPlacement);
  const rpc = rpcController(connection, ({ agent_type, host, start_flag }, { previous }) => {
    // An agent reads its devices and networks from its config files, so only a start changes them.
    const started = start_flag === true || !previous;
    if (mapsSegments && started) segments.add(host);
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
function followUp(
  name: string,
  work: (host: string, turn: Turn) => Promise<void>,
): { controller: Controller; add: (host: string) => void } {
  let enqueue: Enqueue | undefined;
  const controller: Controller = {
    name,
    runsOn: 'every-server',
    batchSize: 1,
    watch: (_, add) => void (enqueue = add),
    async reconcile(hosts, turn) {
      for (const host of hosts) await work(host, turn);
    },
  };
  return { controller, add: (host) => enqueue?.(host) };
}
