import type { AnswerCounts } from '@ovnkeeper/metadata-proxy';
import type { Checks, Metric } from '@ovnkeeper/service';
import type { Provisioner } from './provisioner.js';
import type { Registration } from './registration.js';
import type { SouthboundReplica } from './southbound.js';
import type { Vswitch } from './vswitch.js';

/** The parts of an agent, as far as it has started them. */
export interface Parts {
  vswitch?: Vswitch;
  southbound?: SouthboundReplica;
  registration?: Registration;
  provisioner?: Provisioner;
  proxy: { isServing: boolean };
}

/** One broken network does not make the agent unready: it shows in the metrics and the log. */
export function checksOf({ vswitch, southbound, registration, proxy }: Parts): Checks {
  return {
    vswitch: vswitch?.ready ? undefined : 'not connected to the local Open vSwitch database',
    southbound: southbound?.ready ? undefined : 'not connected to the southbound database',
    registration: registration?.registered ? undefined : 'not registered in Chassis_Private',
    proxy: proxy.isServing ? undefined : 'not listening for haproxy',
  };
}

export function metricsOf({ vswitch, southbound, provisioner }: Parts, requests: AnswerCounts): Metric[] {
  const byLabel = (label: string, values: Iterable<[string | number, number]>): Metric['value'] =>
    Array.from(values, ([key, value]) => ({ labels: { [label]: String(key) }, value }));
  const connected = { southbound: Number(southbound?.ready ?? 0), vswitch: Number(vswitch?.ready ?? 0) };
  return [
    {
      name: 'ovnkeeper_metadata_requests_total',
      help: 'Metadata requests, by the status of the answer.',
      type: 'counter',
      value: byLabel('status', requests.byStatus),
    },
    {
      name: 'ovnkeeper_metadata_request_seconds_total',
      help: "The time that those requests took, Nova's included.",
      type: 'counter',
      value: requests.seconds,
    },
    {
      name: 'ovnkeeper_metadata_networks',
      help: 'Local networks, by state.',
      type: 'gauge',
      value: byLabel('state', Object.entries(provisioner?.counts ?? {})),
    },
    {
      name: 'ovnkeeper_metadata_port_bindings',
      help: 'The Port_Binding rows that the agent holds.',
      type: 'gauge',
      value: southbound?.count('Port_Binding') ?? 0,
    },
    {
      name: 'ovnkeeper_metadata_database_connected',
      help: 'Whether the agent is following each database.',
      type: 'gauge',
      value: byLabel('database', Object.entries(connected)),
    },
  ];
}
