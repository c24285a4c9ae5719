import type { nb } from '@ovnkeeper/ovn';
import { running, since } from '../../releases/releases.js';
import { ref, type DesiredRow, type Entry, type Observed } from '@ovnkeeper/revision-sync';
import { groupBy } from '../../db/bulk.js';
import { adopting, hasForeignMarks } from '../../extension/adoption.js';
import type { Facts } from '../../extension/extension.js';
import type { Wanted } from '../../extension/table.js';
import { externalId, ovnName, routerPortName } from '../../resources/names.js';
import type { Route } from '../../resources/records.js';
import type { Router } from '../../resources/router-records.js';
import { bfdKey, bfdTable, isMarked, routeKey, routeTable } from './tables.js';

type PresentRoute = Entry<nb.LogicalRouterStaticRoute>;

/** `ovn-nbctl` leaves the length off a route to one host. */
function pathOf({
  ip_prefix,
  nexthop,
}: Pick<nb.LogicalRouterStaticRoute, 'ip_prefix' | 'nexthop'>): string[] {
  const prefix = ip_prefix.includes('/') ? ip_prefix : `${ip_prefix}/${ip_prefix.includes(':') ? 128 : 32}`;
  return [`${prefix} ${nexthop}`.toLowerCase()];
}

/** The router's working routes with this prefix and next hop, unless it has ours under `key`. */
function routesInsteadOf(
  key: string,
  routerName: string,
  route: Parameters<typeof pathOf>[0],
  observed: Observed,
): PresentRoute[] {
  if (observed.find(routeTable.table, key)?.unit) return [];
  const hasPort = (name: string): boolean =>
    observed.find('Logical_Router_Port', name)?.parent?.key === routerName;
  return observed
    .search<nb.LogicalRouterStaticRoute>(routeTable.table, pathOf, pathOf(route).join(), [
      { parentKey: routerName },
    ])
    .filter(
      (each) =>
        each.key &&
        each.parent?.key === routerName &&
        (!each.row.output_port || hasPort(each.row.output_port)),
    );
}

/** One that ovn-ic learned, say. It does the job, and taking it over would take it from its owner. */
function isAnothers({ unit, row }: PresentRoute): boolean {
  return !unit && hasForeignMarks(row);
}

function marker({ releases }: Facts): Wanted<string> {
  return since(running(releases), 'routeMarker', () => 'true');
}

/** Where the API marks no extra route, these are either an operator's or ones that it has failed to delete. */
function strayRoutes(
  routerId: string,
  routes: readonly Route[],
  { observed, releases }: Facts,
): PresentRoute[] {
  if (releases.target.traits.routeMarker) return [];
  const wanted = routes.flatMap(({ destination, nexthop }) => pathOf({ ip_prefix: destination, nexthop }));
  return (observed.find<nb.LogicalRouter>('Logical_Router', ovnName(routerId))?.row.static_routes ?? [])
    .flatMap((uuid) => observed.get<nb.LogicalRouterStaticRoute>(routeTable.table, uuid) ?? [])
    .filter(
      ({ key, unit, row }) => key && !unit && !hasForeignMarks(row) && !wanted.includes(pathOf(row).join()),
    );
}

export function strayRouteWarnings(routerId: string, routes: readonly Route[], facts: Facts): string[] {
  return strayRoutes(routerId, routes, facts).map(
    ({ row }) =>
      `Neutron has no route to ${row.ip_prefix} via ${row.nexthop}, and marks none in this release: delete it if it is a leftover`,
  );
}

export function extraRouteRows(routerId: string, routes: readonly Route[], facts: Facts): DesiredRow[] {
  const { observed } = facts;
  const strays = strayRoutes(routerId, routes, facts);
  const routerName = ovnName(routerId);
  const parent = ref('Logical_Router', routerName);
  return routes.flatMap(({ destination: ip_prefix, nexthop }) => {
    const usualKey = routeKey(routerName, { ip_prefix, nexthop }, false);
    const alike = routesInsteadOf(usualKey, routerName, { ip_prefix, nexthop }, observed).filter(
      ({ row }) => !isMarked(row, externalId.isExternalGateway),
    );
    if (alike.some(isAnothers)) return [];
    // The API cannot name the port, which an operator must for a next hop outside the router's subnets.
    const values = {
      ip_prefix,
      nexthop,
      output_port: alike[0]?.row.output_port,
      external_ids: { [externalId.isStaticRoute]: marker(facts) },
    };
    return adopting(routeTable.row(routeKey(routerName, values, false), values, { parent }), observed, () =>
      alike.length > 0 ? alike : strays.filter(({ row }) => row.ip_prefix === ip_prefix),
    );
  });
}

/** A default route for each address of the primary gateway, and with ECMP of every gateway. */
export function defaultRouteRows(router: Router, facts: Facts): DesiredRow[] {
  const { resources, observed, releases } = facts;
  const routerName = ovnName(router.id);
  const ports = router.gateways.filter((port) => router.ecmp || port === router.primary);
  const routes = ports.flatMap((port) =>
    port.fixedIps.flatMap(({ subnetId }) => {
      const { gatewayIp, ipVersion } = resources.subnet(subnetId);
      if (!gatewayIp && !releases.target.traits.routesToNowhere) return [];
      return {
        ip_prefix: ipVersion === 4 ? '0.0.0.0/0' : '::/0',
        nexthop: gatewayIp ?? '',
        output_port: router.bfd ? routerPortName(port.id) : undefined,
        external_ids: {
          [externalId.isExternalGateway]: 'true',
          [externalId.isStaticRoute]: marker(facts),
          [externalId.subnetId]: subnetId,
        },
      };
    }),
  );

  return [...groupBy(routes, (route) => routeKey(routerName, route, true))].flatMap(([key, alike]) => {
    const [values] = alike;
    if (!values) return [];
    const others = routesInsteadOf(key, routerName, values, observed);
    // An unmarked route's BFD session would become ours with it, and be deleted.
    if (others.some((each) => isAnothers(each) || (!each.unit && each.row.bfd && !router.bfd))) return [];
    // `_add_router_ext_gw` adds one route for each address, even where two of them share a subnet.
    const route = adopting(
      routeTable.row(key, values, {
        parent: ref('Logical_Router', routerName),
        copies: alike.length,
      }),
      observed,
      () => others,
    );
    if (!values.output_port) return route;
    const session = { logical_port: values.output_port, dst_ip: values.nexthop };
    return [route, bfdTable.row(bfdKey(session), session, { parent: ref(routeTable.table, key) })];
  });
}
