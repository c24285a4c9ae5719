import { writerOf, type Writer } from '../../releases/releases.js';
import type { DesiredRow } from '@ovnkeeper/revision-sync';
import { ovnName } from '../../resources/names.js';
import type { Network, Port } from '../../resources/records.js';
import type { PortFacts } from './port-facts.js';
import { isNetworkDevice } from '../../resources/port-kinds.js';
import { qosRows, type QosTarget } from './qos.js';
import { hasSwitchPerSegment, staticSegments } from '../../resources/switch-layout.js';
import type { Options } from './port-options.js';
import { switchPortOf } from './tables.js';

export interface PortQos {
  rows: DesiredRow[];
  options?: Options;
}

export function portQos(port: Port, network: Network, facts: PortFacts): PortQos | undefined {
  const policy = facts.qosPolicies.get(port.qosPolicyId ?? network.qosPolicyId ?? '');
  if (!policy || isNetworkDevice(port) || hasSwitchPerSegment(network, facts.settings)) return undefined;

  const target: QosTarget = { kind: 'port', id: port.id, portId: port.id, switchName: ovnName(network.id) };
  const { minKbps, maxKbps, burstKbits, dscp } = policy.egress;
  const optionsOf = ({ traits }: Writer): Options => {
    if (traits.portQos === 'kilobits') return { qos_min_rate: minKbps?.toString() };
    // A guarantee needs a queue on the physical interface, and that queue then does the limiting too
    // (`_add_port_qos_rules`).
    const hasQueue =
      (minKbps !== undefined || traits.portQos === 'limit-in-options') && isPhysical(port, network, facts);
    return hasQueue
      ? { qos_min_rate: bits(minKbps), qos_max_rate: bits(maxKbps), qos_burst: bits(burstKbits) }
      : {};
  };
  const present = switchPortOf(port.id, facts)?.options;
  const options = optionsOf(
    writerOf(facts.releases, (writer) => {
      const { qos_min_rate, qos_max_rate } = optionsOf(writer);
      return (
        present !== undefined &&
        present.qos_min_rate === qos_min_rate &&
        present.qos_max_rate === qos_max_rate
      );
    }),
  );
  const inRows = options.qos_max_rate === undefined ? policy : { ingress: policy.ingress, egress: { dscp } };
  return { rows: qosRows(target, inRows, facts), options };
}

function isPhysical(port: Port, network: Network, { observed }: PortFacts): boolean {
  const segments = staticSegments(network);
  if (!segments.some(({ type }) => type === 'flat' || type === 'vlan')) return false;
  if (segments.length === 1) return true;
  // With several segments, it depends on how many there were when the policy was applied.
  return switchPortOf(port.id, { observed })?.options.qos_min_rate !== undefined;
}

function bits(kilobits: number | undefined): string | undefined {
  return kilobits === undefined ? undefined : String(kilobits * 1000);
}
