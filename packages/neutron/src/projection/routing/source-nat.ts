import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import type { Facts } from '../../extension/extension.js';
import { ovnName } from '../../resources/names.js';
import type { FixedIp, Port } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { natTable, sourceNatKey } from './tables.js';

/** A row for each IPv4 address of each gateway: for any source, or for each subnet of the router. */
export function sourceNatRows(router: Router, { resources, settings }: Facts): DesiredRow[] {
  if (!router.snat) return [];
  const routerName = ovnName(router.id);
  const sources = settings.ovn.ovn_router_indirect_snat
    ? ['0.0.0.0/0']
    : [...new Set(ipv4Addresses(router.interfaces).map((ip) => resources.subnet(ip.subnetId).cidr))];
  return ipv4Addresses(router.gateways).flatMap(({ address }) =>
    sources.map((source) => {
      const values = { type: 'snat', logical_ip: source, external_ip: address } as const;
      return natTable.row(sourceNatKey(routerName, values), values, {
        parent: ref('Logical_Router', routerName),
      });
    }),
  );
}

function ipv4Addresses(ports: readonly Port[]): FixedIp[] {
  return ports.flatMap((port) => port.fixedIps).filter((ip) => !ip.address.includes(':'));
}
