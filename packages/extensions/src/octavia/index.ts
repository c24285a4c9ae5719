// Octavia's OVN provider. Its truth is in a database of its own, but each balancer leaves a port in Neutron's.
import {
  groupBy,
  idsOfKind,
  ovnName,
  rowsWhere,
  type Check,
  type Extension,
  type Finding,
} from '@ovnkeeper/neutron';
import type { nb } from '@ovnkeeper/ovn';
import type { Observed } from '@ovnkeeper/revision-sync';
import { isIgnored, isPastGrace, pluginOptions } from '../plugin.js';

const PORT_PREFIX = 'ovn-lb-vip-';
const VIP_OWNER = 'ovn-lb:vip';
const REMEDY = 'to restore it, run octavia-ovn-db-sync-util once the switches and routers are repaired';

const balancers: Check = {
  id: 'balancers',
  async run({ db, settings, observed, scope }) {
    const vips = db
      .selectFrom('ports')
      .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
      .select(['ports.id', 'name', 'network_id', 'device_owner'])
      .where('name', 'like', `${PORT_PREFIX}________-____-____-____-____________`)
      .where(isPastGrace(settings));
    const interfaces = db
      .selectFrom('routerports')
      .innerJoin('ports', 'ports.id', 'port_id')
      .select(['router_id', 'network_id']);
    const inScope = async (): Promise<Awaited<ReturnType<typeof vips.execute>>> => {
      const routed = await rowsWhere(interfaces, 'router_id', idsOfKind(scope, 'router'));
      const networks = [idsOfKind(scope, 'network'), routed.map((row) => row.network_id)].flat();
      const found = [
        ...(await rowsWhere(vips, 'ports.id', idsOfKind(scope, 'port'))),
        ...(await rowsWhere(vips, 'network_id', [...new Set(networks)])),
      ];
      return [...new Map(found.map((port) => [port.id, port])).values()];
    };
    const ports = await (scope === 'all' ? vips.execute() : inScope());
    const networkIds = ports.map((port) => port.network_id);
    const routers = groupBy(await rowsWhere(interfaces, 'network_id', networkIds), (row) => row.network_id);
    let hasAny: boolean | undefined;

    return ports.flatMap(({ id, name, network_id, device_owner }): Finding[] => {
      const routerIds = routers.get(network_id)?.map((row) => row.router_id) ?? [];
      const balancerId = name?.slice(PORT_PREFIX.length) ?? '';
      const unit = `octavia:${balancerId}` as const;
      const balancer = observed.find<nb.LoadBalancer>('Load_Balancer', balancerId)?.row;
      if (!balancer) {
        // Older providers give the port no owner, and such a port may be a leftover, or anyone's.
        hasAny ??= [...observed.all<nb.LoadBalancer>('Load_Balancer')].some(
          ({ row }) => 'neutron:vip_port_id' in row.external_ids,
        );
        const severity = device_owner === VIP_OWNER || !hasAny ? 'problem' : 'warning';
        const message = `OVN lacks this load balancer of Octavia's; ${REMEDY}. If Octavia has none such, delete its port ${id}`;
        return [{ unit, severity, message }];
      }
      return detachedFrom(balancer, network_id, routerIds, observed).map((holder) => ({
        unit,
        severity: 'problem',
        message: `this load balancer of Octavia's is not attached to ${holder}; ${REMEDY}`,
      }));
    });
  },
};

/** Of the VIP's switch and router, those that the balancer names and that do not hold it. */
function detachedFrom(
  { _uuid, external_ids: { ls_refs = '', lr_ref = '' } }: nb.LoadBalancer,
  networkId: string,
  routerIds: readonly string[],
  observed: Observed,
): string[] {
  const lacks = (table: string, name: string): boolean =>
    !observed.holders(table, 'load_balancer', _uuid).some(({ key }) => key === name);
  return [
    ...[ovnName(networkId)].filter((name) => ls_refs.includes(name) && lacks('Logical_Switch', name)),
    ...routerIds.map(ovnName).filter((name) => lr_ref.includes(name) && lacks('Logical_Router', name)),
  ];
}

export const octavia: Extension = {
  name: 'octavia',
  // It is no service plugin, so only SQL tells whether it is there.
  enabled: (settings) => !isIgnored(settings, 'octavia'),
  options: pluginOptions,
  checks: [balancers],
};
