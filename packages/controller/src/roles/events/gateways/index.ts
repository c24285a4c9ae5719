import { hasServicePlugin } from '@ovnkeeper/neutron';
import type { Role } from '../../../controller.js';
import { gatewayHostController } from './gateway-host.js';
import { groupController } from './groups.js';
import { segmentHostController } from './segment-hosts.js';

export const gatewayControllers: Role = (settings) => [
  segmentHostController(),
  groupController(),
  ...(hasServicePlugin(settings, 'ovn-router') ? [gatewayHostController()] : []),
];
