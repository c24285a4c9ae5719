import type { Area } from '../../extension/extension.js';
import { loadFloatingIps } from './floating-ip.js';
import { loadRouters } from './router.js';
import { routingTables } from './tables.js';

export const routing: Area = {
  tables: routingTables,
  links: [
    { table: 'Logical_Router', column: 'load_balancer' },
    { table: 'Logical_Switch', column: 'load_balancer' },
  ],
  loaders: { router: loadRouters, floatingIp: loadFloatingIps },
};
