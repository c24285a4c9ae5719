import { externalId, routerPortName, unitKey } from '@ovnkeeper/neutron';
import type { Controller } from '../controller.js';
import { reconcileUnits } from '../reconcile-units.js';
import { isRouterInterface } from './status-rules.js';
import { isNeutronPort, SWITCH_PORT_COLUMNS } from './switch-ports.js';

/**
 * Rewrites a router's port when its twin on the switch changes: the API updates only the twin.
 * It needs no sweep, because a missed rewrite leaves a revision behind, which maintenance finds.
 */
export function routerPorts(): Controller {
  return {
    name: 'router-ports',
    yieldsToPython: true,
    northbound: { Logical_Switch_Port: SWITCH_PORT_COLUMNS, Logical_Router_Port: ['name'] },
    watch({ nb }, enqueue) {
      const byName = nb.index('Logical_Router_Port', (row) => [row.name]);
      nb.onChange('Logical_Switch_Port', ({ kind, row }) => {
        if (
          kind !== 'update' ||
          !isNeutronPort(row) ||
          !isRouterInterface(row.external_ids[externalId.deviceOwner])
        )
          return;
        const routerId = row.external_ids[externalId.deviceId];
        // Without a router port, the router is not OVN's, or the API is still adding the interface.
        if (routerId && byName.get(routerPortName(row.name)).length > 0)
          enqueue(unitKey('router', routerId), row);
      });
    },
    reconcile: reconcileUnits,
  };
}
