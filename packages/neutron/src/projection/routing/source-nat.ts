import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import { ovnName } from '../../resources/names.js';
import type { FixedIp, Port } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { natTable, sourceNatKey } from './tables.js';
import type { RoutingFacts } from './facts.js';
import { natGatewayPort } from './nat-gateway.js';

/** A row for each IPv4 address of each gateway: for any source, or for each subnet of the router. */
export function sourceNatRows(router: Router, facts: RoutingFacts): DesiredRow[] {
  if (!router.snat) return [];
  const { resources, settings } = facts;
  const routerName = ovnName(router.id);
  const sources = settings.ovn.ovn_router_indirect_snat
    ? ['0.0.0.0/0']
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

function ipv4Addresses(ports: readonly Port[]): FixedIp[] {
  return ports.flatMap((port) => port.fixedIps).filter((ip) => !ip.address.includes(':'));
}
