import {
  externalId,
  isRouterInterface,
  routerIdsOfPorts,
  routerPortName,
  stampOn,
  unitKey,
} from '@ovnkeeper/neutron';
import { findRow } from '@ovnkeeper/ovsdb';
import { reconcileUnits } from '@ovnkeeper/runtime';
import type { Context } from '../../context.js';
import type { Controller } from '../../controller.js';
import { SWITCH_PORT_COLUMNS, switchPortOf } from '../../shared/switch-ports.js';

/**
 * Rewrites a router's port when its twin on the switch changes: the API updates only the twin.
 * It needs no sweep, because a missed rewrite leaves a revision behind, which maintenance finds.
 */
export function routerPorts(): Controller {
  /** Without a router port, the router is not OVN's, or the API is still adding the interface. */
  function lagsBehind(context: Context, portId: string): boolean {
    const twin = switchPortOf(context, portId);
    const routerPort = findRow(context.nb, 'Logical_Router_Port', { name: routerPortName(portId) });
    return twin !== undefined && routerPort !== undefined && !(stampOn(routerPort) >= stampOn(twin));
  }

  return {
    name: 'router-ports',
    whileNorthboundIsLost: 'waits',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS, Logical_Router_Port: ['name', 'external_ids'] },

    watch({ nb }, enqueue) {
      nb.onChange('Logical_Switch_Port', ({ kind, row }) => {
        if (kind === 'update' && isRouterInterface(row.external_ids[externalId.deviceOwner]))
          enqueue(row.name, row);
      });
    },

    async reconcile(portIds, turn) {
      const lagging = portIds.filter((id) => lagsBehind(turn, id));
      if (lagging.length === 0) return undefined;
      // SQL names the router. An event must never delete one that a wrong database does not know.
      const units = (await routerIdsOfPorts(turn.db, lagging)).map((id) => unitKey('router', id));
      if (units.length === 0) return undefined;
      const again = await reconcileUnits(units, turn);
      return again ? { againInMs: again.againInMs, keys: lagging } : undefined;
    },
  };
}
