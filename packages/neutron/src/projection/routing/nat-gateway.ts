import { keepIf, ref, type RowRef } from '@ovnkeeper/revision-sync';
import type { Wanted } from '../../extension/table.js';
import { parsePrefix, rangeOf } from '../../resources/addresses.js';
import { routerPortName } from '../../resources/names.js';
import type { Port } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import type { RoutingFacts } from './facts.js';

/**
 * The `gateway_port` of a NAT row for an external `address`. `named` is the port that the API names, if any.
 * Earlier releases named one more often, and so do operators: one that works stays.
 *
 * ovn-northd drops the row if it names a port that no chassis hosts. It does so too if it names none, while the
 * router has several hosted gateways and the address is in the subnet of none of them.
 */
export function natGatewayPort(
  router: Router,
  external: { networkId: string; address: string; named?: Port | undefined },
  { haGroups, observed, resources }: RoutingFacts,
): Wanted<RowRef<'Logical_Router_Port'>> {
  const hosted = router.gateways.filter(({ id }) => haGroups.isHosted(id));
  const working = hosted.filter(({ networkId }) => networkId === external.networkId);
  const covers = ({ fixedIps }: Port): boolean =>
    fixedIps.some(({ subnetId }) => {
      const subnet = parsePrefix(resources.subnet(subnetId).cidr);
      const [[first, last], { version, value }] = [rangeOf(subnet), parsePrefix(external.address)];
      return version === subnet.version && first <= value && value <= last;
    });
  const wanted =
    hosted.find((port) => port === external.named) ??
    (hosted.length > 1 && !hosted.some(covers) ? working[0] : undefined);
  const isAt = (uuid: unknown, { id }: Port): boolean =>
    uuid !== undefined && observed.find('Logical_Router_Port', routerPortName(id))?.row._uuid === uuid;
  return keepIf(
    (uuid) => working.some((port) => isAt(uuid, port)),
    wanted && ref('Logical_Router_Port', routerPortName(wanted.id)),
  );
}
