import { agentControllers } from './events/agents/index.js';
import type { Role } from '../controller.js';
import { eventControllers } from './events/index.js';
import { findingControllers } from './events/findings/index.js';
import { gatewayControllers } from './events/gateways/index.js';
import { maintenanceControllers } from './maintenance/index.js';
import { periodicControllers } from './periodic/index.js';
import { placementControllers } from './events/placement/index.js';
import { rpcControllers } from './rpc/index.js';

/** The built-in controllers, as `ovnkeeper-server --role` names them. */
export const roles = {
  events: together(
    eventControllers,
    gatewayControllers,
    placementControllers,
    agentControllers,
    findingControllers,
  ),
  maintenance: maintenanceControllers,
  periodic: periodicControllers,
  rpc: rpcControllers,
} satisfies Record<string, Role>;

export type RoleName = keyof typeof roles;

function together(...parts: Role[]): Role {
  return (settings) => parts.flatMap((part) => part(settings));
}
