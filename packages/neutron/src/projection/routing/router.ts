import type { Desired, DesiredRow } from '@ovnkeeper/revision-sync';
import { running, since } from '../../releases/releases.js';
import { groupBy, narrowed, rowsWhere, type Selection } from '../../db/bulk.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId, ovnName, unitKey } from '../../resources/names.js';
import { latestChange, type Route } from '../../resources/records.js';
import { loadQosPolicies, type QosPolicy } from '../../resources/qos-policies.js';
import { haGroupsOf } from '../ha-groups/index.js';
import { qosRows } from '../switching/qos.js';
import { routerPortRows } from './router-ports.js';
import { loadRouterRecords, type Router } from '../../resources/router-records.js';
import { defaultRouteRows, extraRouteRows, strayRouteWarnings } from './routes.js';
import { sourceNatRows, sourceNatWarnings } from './source-nat.js';
import { routerTable } from './tables.js';
import type { RoutingFacts } from './facts.js';
import { zonesOf } from '../../resources/load-networks.js';

export interface RouterInput {
  router: Router;
  routes: readonly Route[];
  qosPolicy: QosPolicy | undefined;
  /** Known only in a scoped run. */
  floatingIpIds: readonly string[];
}

export async function loadRouters(ids: Selection, source: Source): Promise<Units> {
  const { sql, resources } = source;
  const routers = await loadRouterRecords(ids, source);
  const policyIdOf = ({ qosPolicyId, primary }: Router): string | undefined =>
    qosPolicyId ?? resources.networks.get(primary?.networkId ?? '')?.qosPolicyId;
  const policies = await loadQosPolicies(
    sql,
    narrowed(ids, () => [...routers.values()].map(policyIdOf)),
  );
  const routes = await rowsWhere(sql.selectFrom('routerroutes').selectAll(), 'router_id', ids);
  const routesOf = groupBy(routes, (route) => route.router_id);
  const floatingIps = await rowsWhere(
    sql.selectFrom('floatingips').select(['id', 'router_id']),
    'router_id',
    ids === 'all' ? [] : ids,
  );
  const floatingIpsOf = groupBy(floatingIps, (floatingIp) => floatingIp.router_id);
  const facts = { ...source, haGroups: await haGroupsOf(source) };

  return {
    ids: () => routers.keys(),
    project(id) {
      const router = routers.get(id);
      if (!router) return nothing;
      const input = {
        router,
        routes: routesOf.get(id) ?? [],
        qosPolicy: policies.get(policyIdOf(router) ?? ''),
        floatingIpIds: floatingIpsOf.get(id)?.map((floatingIp) => floatingIp.id) ?? [],
      };
      return projectRouter(input, facts);
    },
  };
}

export function projectRouter(
  { router, routes, qosPolicy, floatingIpIds }: RouterInput,
  facts: RoutingFacts,
): Desired {
  const ports = [...router.gateways, ...router.interfaces];
  const gatewaySubnets = router.gateways.flatMap((port) =>
    port.fixedIps.map((ip) => facts.resources.subnet(ip.subnetId)),
  );
  return {
    name: router.name,
    // A change of a subnet's gateway makes `_subnet_update` add a route, without looking for one.
    changedAt: latestChange([router, ...ports, ...gatewaySubnets]),
    rows: [
      routerRow(router, facts),
      ...routerPortRows(router, facts),
      ...defaultRouteRows(router, facts),
      ...extraRouteRows(router.id, routes, facts),
      ...sourceNatRows(router, facts),
      ...gatewayQosRows(router, qosPolicy, facts),
    ],
    warnings: [...sourceNatWarnings(router, facts), ...strayRouteWarnings(router.id, routes, facts)],
    needs: () => router.gateways.map((port) => unitKey('network', port.networkId)),
    related: () => [
      ...ports.map((port) => unitKey('port', port.id)),
      ...floatingIpIds.map((id) => unitKey('floatingIp', id)),
    ],
  };
}

function routerRow(router: Router, facts: RoutingFacts): DesiredRow {
  const { settings, haGroups } = facts;
  const releases = running(facts.releases);
  const name = ovnName(router.id);
  const uuid = facts.observed.find(routerTable.table, name)
    ? undefined
    : facts.placementOf?.formerUuid?.(name);
  return routerTable.row(
    name,
    {
      name,
      enabled: router.adminStateUp,
      external_ids: {
        [externalId.routerName]: router.name,
        [externalId.zoneHints]: zonesOf(router, settings).join(','),
        [externalId.gatewayPortId]: since(releases, 'routerNamesGateway', () => router.primary?.id ?? ''),
        [externalId.gatewayNetworkId]: since(
          releases,
          'routerNamesGateway',
          () => router.primary?.networkId ?? '',
        ),
      },
      options: {
        always_learn_from_arp_request: 'false',
        dynamic_neigh_routers: 'true',
        mac_binding_age_threshold: since(releases, 'ageingOptions', (writer) =>
          String(writer.settings.ovn.mac_binding_age_threshold),
        ),
        chassis: haGroups.pinnedChassis(router.id),
      },
    },
    { ...(uuid && { uuid }), revision: router.revision },
  );
}

function gatewayQosRows(
  { id, primary }: Router,
  policy: QosPolicy | undefined,
  facts: RoutingFacts,
): DesiredRow[] {
  if (!primary) return [];
  return qosRows(
    { kind: 'router', id, switchName: ovnName(primary.networkId), portId: primary.id },
    policy,
    facts,
  );
}
