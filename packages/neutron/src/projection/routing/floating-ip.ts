import type { nb } from '@ovnkeeper/ovn';
import type { Desired, DesiredRow, Observed, UnitKey } from '@ovnkeeper/revision-sync';
import { narrowed, type Selection } from '../../db/bulk.js';
import type { Source, Units } from '../../extension/extension.js';
import { externalId, ovnName, routerPortName, unitKey } from '../../resources/names.js';
import { loadQosPolicies, type QosPolicy } from '../../resources/qos-policies.js';
import { haGroupsOf } from '../ha-groups/index.js';
import { qosRows } from '../switching/qos.js';
import { loadFloatingIpRecords, type FloatingIp } from '../../resources/floating-ip-records.js';
import { floatingNatRows, strayNatWarnings } from './floating-nat.js';
import { balancedNetworks, forwardingRows, isForwardable } from './port-forwarding.js';
import { loadRouterRecords, type Router } from '../../resources/router-records.js';
import type { RoutingFacts } from './facts.js';
import { marked } from '../../extension/places.js';

/** Creation includes the change of status to ACTIVE. */
const REVISION_AFTER_CREATION = 1;

export interface FloatingIpInput {
  floatingIp: FloatingIp;
  router: Router;
  qosPolicy: QosPolicy | undefined;
}

export async function loadFloatingIps(ids: Selection, source: Source): Promise<Units> {
  const { sql, resources, observed } = source;
  const floatingIps = await loadFloatingIpRecords(sql, ids);
  const referred = (field: 'routerId' | 'portId' | 'qosPolicyId'): Selection =>
    narrowed(ids, () => [...floatingIps.values()].map((floatingIp) => floatingIp[field]));
  const routers = await loadRouterRecords(referred('routerId'), source);
  const policies = await loadQosPolicies(sql, referred('qosPolicyId'));
  await resources.loadPorts(referred('portId'));
  const facts = { ...source, haGroups: await haGroupsOf(source) };

  return {
    ids: () => floatingIps.keys(),
    project(id) {
      const floatingIp = floatingIps.get(id);
      const router = routers.get(floatingIp?.routerId ?? '');
      if (!floatingIp || !router) {
        const warnings = floatingIp ? strayNatWarnings(floatingIp, [], observed) : [];
        return { rows: [], warnings, related: () => portsNaming(id, floatingIp, observed) };
      }
      return projectFloatingIp(
        { floatingIp, router, qosPolicy: policies.get(floatingIp.qosPolicyId ?? '') },
        facts,
      );
    },
  };
}

export function projectFloatingIp(input: FloatingIpInput, facts: RoutingFacts): Desired {
  const { floatingIp, router } = input;
  const natRows = floatingNatRows(floatingIp, router, facts);
  return {
    name: floatingIp.address,
    changedAt: floatingIp.changedAt,
    rows: [...natRows, ...forwardingRows(floatingIp, router, facts), ...floatingQosRows(input, facts)],
    warnings: floatingIp.forwardings
      .filter((forwarding) => !isForwardable(forwarding))
      .map(
        ({ protocol, external_port_start }) =>
          `port ${external_port_start} is not forwarded: OVN cannot do so for ${protocol}`,
      )
      .concat(strayNatWarnings(floatingIp, natRows, facts.observed)),
    needs: () => [
      unitKey('router', router.id),
      ...[floatingIp.networkId, ...balancedNetworks(router, facts)].map((id) => unitKey('network', id)),
    ],
    related: () => portsNaming(floatingIp.id, floatingIp, facts.observed),
  };
}

function floatingQosRows(
  { floatingIp, router, qosPolicy }: FloatingIpInput,
  facts: RoutingFacts,
): DesiredRow[] {
  const { settings, observed } = facts;
  const { id, address, networkId, portId } = floatingIp;
  if (!router.primary) return [];
  const residentPort = settings.ovn.enable_distributed_floating_ip
    ? portId
    : `cr-${routerPortName(router.primary.id)}`;
  const target = {
    kind: 'floatingIp',
    id,
    switchName: ovnName(networkId),
    portId: router.primary.id,
  } as const;
  const hasRows = observed.ownedBy(unitKey('floatingIp', id)).some(({ table }) => table === 'QoS');
  // Without an address in the match, all such floating IPs of a router would claim the same rows.
  if (!residentPort && !hasRows) return [];
  const rows = qosRows(
    residentPort ? { ...target, floatingIp: { address, residentPort } } : target,
    qosPolicy,
    facts,
  );
  return hasRows || apiHasAppliedQos(floatingIp, facts)
    ? rows
    : rows.map((row) => ({ ...row, optional: true }));
}

/**
 * `port_forwarding_created` overlooks the policy, and `create_floatingip` that of the network.
 * A later update of the address or of the policy makes up for that.
 */
function apiHasAppliedQos(
  { portId, ownQosPolicyId, revision }: FloatingIp,
  { releases }: RoutingFacts,
): boolean {
  const inherits = releases.writers.every(({ traits }) => traits.inheritsQosAtOnce);
  return portId !== null && (inherits || ownQosPolicyId !== null || revision > REVISION_AFTER_CREATION);
}

/** A port's row names its floating IP: the present port's should, and any that held it since the last write may. */
function portsNaming(id: string, floatingIp: FloatingIp | undefined, observed: Observed): UnitKey[] {
  const nat = observed.find<nb.NAT>('NAT', id)?.row;
  const address = floatingIp?.address ?? nat?.external_ip ?? '';
  const naming = observed
    .search('Logical_Switch_Port', floatingAddressOf, address, [marked(externalId.portFip, address)])
    .map(({ row }) => row.name);
  const portIds = [floatingIp?.portId, nat?.external_ids[externalId.fipPortId], ...naming];
  return portIds.flatMap((each) => (each ? unitKey('port', each) : []));
}

function floatingAddressOf({ external_ids }: nb.LogicalSwitchPort): string[] {
  const address = external_ids[externalId.portFip];
  return address ? [address] : [];
}
