import { GatewayView } from '../gateways/admin/gateway-view.js';
import { OvnState, type OvnClients } from '../gateways/admin/ovn-state.js';
import { placeGroups } from '../gateways/group-keeper.js';
import { AS_THEY_ARE } from '../projection/ha-groups/group-scheduler.js';
import { unitKey } from '../resources/names.js';
import { currentReleases } from './current-releases.js';
import { examine } from './examine.js';
import type { Cloud } from './open-cloud.js';

/** @internal */
export type GatewaysOf = (
  cloud: Cloud,
  routerIds: readonly string[],
) => Promise<ReturnType<GatewayView['routers']>>;

/**
 * What a `GatewayView` says of a few routers, from the cloud's rows. It lives as long as the clients.
 * @internal
 */
export async function followNamedGateways(clients: OvnClients): Promise<GatewaysOf> {
  const ovn = await OvnState.open(clients, { marksOnly: true });
  return async (cloud, routerIds) => {
    const scope = routerIds.map((id) => unitKey('router', id));
    const releases = await currentReleases(cloud);
    // Their own rows come first, which spares a read of SQL.
    await examine(cloud, (observed) => {
      observed.all('NB_Global');
      for (const { table, key } of scope.flatMap((unit) => observed.ownedBy(unit)))
        if (key !== undefined) observed.find(table, key);
    });
    return examine(cloud, async (observed) => {
      const options = { ...cloud, chassis: () => ovn.chassis() };
      const { haGroups } = await placeGroups(options, { scope, observed, policy: AS_THEY_ARE, releases });
      return new GatewayView(haGroups, ovn.facts()).routers();
    });
  };
}
