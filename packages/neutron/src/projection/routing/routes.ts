import { ref, type DesiredRow } from '@ovnkeeper/revision-sync';
import { groupBy } from '../../db/bulk.js';
import type { Resources } from '../../resources/resources.js';
import { externalId, ovnName, routerPortName } from '../../resources/names.js';
import type { Route } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { bfdKey, bfdTable, routeKey, routeTable } from './tables.js';

export function extraRouteRows(routerId: string, routes: readonly Route[]): DesiredRow[] {
  const routerName = ovnName(routerId);
  const parent = ref('Logical_Router', routerName);
  return routes.map(({ destination, nexthop }) => {
    const values = { ip_prefix: destination, nexthop, external_ids: { [externalId.isStaticRoute]: 'true' } };
    return routeTable.row(routeKey(routerName, values, false), values, { parent });
  });
}

/** A default route for each address of the primary gateway, and with ECMP of every gateway. */
export function defaultRouteRows(router: Router, resources: Pick<Resources, 'subnet'>): DesiredRow[] {
  const routerName = ovnName(router.id);
  const ports = router.gateways.filter((port) => router.ecmp || port === router.primary);
  const routes = ports.flatMap((port) =>
    port.fixedIps.flatMap(({ subnetId }) => {
      const { gatewayIp, ipVersion } = resources.subnet(subnetId);
      if (!gatewayIp) return [];
      return {
        ip_prefix: ipVersion === 4 ? '0.0.0.0/0' : '::/0',
        nexthop: gatewayIp,
        output_port: router.bfd ? routerPortName(port.id) : undefined,
        external_ids: {
          [externalId.isExternalGateway]: 'true',
          [externalId.isStaticRoute]: 'true',
          [externalId.subnetId]: subnetId,
        },
      };
    }),
  );

  return [...groupBy(routes, (route) => routeKey(routerName, route, true))].flatMap(([key, alike]) => {
    const [values] = alike;
    if (!values) return [];
    // `_add_router_ext_gw` adds one route for each address, even where two of them share a subnet.
    const route = routeTable.row(key, values, {
      parent: ref('Logical_Router', routerName),
      copies: alike.length,
    });
    if (!values.output_port) return route;
    const session = { logical_port: values.output_port, dst_ip: values.nexthop };
    return [route, bfdTable.row(bfdKey(session), session, { parent: ref(routeTable.table, key) })];
  });
}
