import type { Extension } from '../../extension/extension.js';
import { loadFloatingIps } from './floating-ip.js';
import { loadRouters } from './router.js';
import { routingTables } from './tables.js';

export const routing: Extension = {
  name: 'routing',
  tables: routingTables,
  links: [
    { table: 'Logical_Router', column: 'load_balancer' },
    { table: 'Logical_Switch', column: 'load_balancer' },
  ],
  kinds: {
    router: { after: 'dns', load: loadRouters },
    floatingIp: { after: 'router', load: loadFloatingIps },
  },
};
