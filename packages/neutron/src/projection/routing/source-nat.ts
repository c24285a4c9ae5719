import type { nb } from '@ovnkeeper/ovn';
import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import { running, writerOf, type Writer } from '../../releases/releases.js';
import { ovnName, unitKey } from '../../resources/names.js';
import type { FixedIp, Port } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { isSetByOperator } from '../../settings/settings.js';
import { natTable, sourceNatKey } from './tables.js';
import type { RoutingFacts } from './facts.js';
import { natGatewayPort } from './nat-gateway.js';

const ANY_SOURCE = '0.0.0.0/0';

/** A row for each IPv4 address of each gateway: for any source, or for each subnet of the router. */
export function sourceNatRows(router: Router, facts: RoutingFacts): DesiredRow[] {
  if (!router.snat || router.gateways.length === 0) return [];
  const { resources } = facts;
  const routerName = ovnName(router.id);
  const sources = isForAnySource(router, facts)
    ? [ANY_SOURCE]
    : [...new Set(ipv4Addresses(router.interfaces).map((ip) => resources.subnet(ip.subnetId).cidr))];
  return router.gateways.flatMap((gateway) =>
    ipv4Addresses([gateway]).flatMap(({ address }) => {
      const gateway_port = natGatewayPort(router, { address, networkId: gateway.networkId }, facts);
      return sources.map((logical_ip) =>
        natTable.row(
          sourceNatKey(routerName, { logical_ip, external_ip: address }),
          { type: 'snat', logical_ip, external_ip: address, gateway_port },
          { parent: ref('Logical_Router', routerName) },
        ),
      );
    }),
  );
}

/** Whether the router's own rows are for any source. One that has lost them is judged by the other routers'. */
function isNowForAnySource({ id, interfaces }: Router, { observed }: RoutingFacts): boolean {
  const own = observed.ownedBy(unitKey('router', id)).filter(({ table }) => table === 'NAT');
  if (own.length === 0)
    return (
      ipv4Addresses(interfaces).length > 0 &&
      observed.search('NAT', sourceOf, ANY_SOURCE, [[['logical_ip', '==', ANY_SOURCE]]]).length > 0
    );
  return own.some(({ row }) => (row as nb.NAT).logical_ip === ANY_SOURCE);
}

function sourceOf({ type, logical_ip }: nb.NAT): string[] {
  return type === 'snat' && logical_ip === ANY_SOURCE ? [logical_ip] : [];
}

/** The default has changed, and nothing but a conversion may widen a router's SNAT for that. */
function isForAnySource(router: Router, facts: RoutingFacts): boolean {
  const isIndirect = ({ settings }: Writer): boolean => settings.ovn.ovn_router_indirect_snat;
  const exists = facts.observed.find('Logical_Router', ovnName(router.id)) !== undefined;
  const isChosen = isSetByOperator(facts.releases.target.settings, 'ovn', 'ovn_router_indirect_snat');
  const releases = isChosen ? running(facts.releases) : facts.releases;
  return isIndirect(
    writerOf(releases, (writer) => exists && isIndirect(writer) === isNowForAnySource(router, facts)),
  );
}

export function sourceNatWarnings(router: Router, facts: RoutingFacts): string[] {
  if (!facts.releases.isConverting || !router.snat || ipv4Addresses(router.gateways).length === 0) return [];
  return isForAnySource(router, facts) && !isNowForAnySource(router, facts)
    ? [
        "SNAT is widened from the router's subnets to any source; [ovn] ovn_router_indirect_snat = false keeps it as it is",
      ]
    : [];
}

function ipv4Addresses(ports: readonly Port[]): FixedIp[] {
  return ports.flatMap((port) => port.fixedIps).filter((ip) => !ip.address.includes(':'));
}
