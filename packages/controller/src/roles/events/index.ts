import type { Role } from '../../controller.js';
import { externalMacs } from './external-macs.js';
import { liveMigration } from './live-migration.js';
import { macBindings } from './mac-bindings.js';
import { portStatus } from './port-status.js';
import { routerPorts } from './router-ports.js';
import { virtualPorts } from './virtual-ports.js';

export const eventControllers: Role = () => [
  portStatus(),
  liveMigration(),
  virtualPorts(),
  routerPorts(),
  externalMacs(),
  macBindings(),
];
