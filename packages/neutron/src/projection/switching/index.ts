import type { Extension } from '../../extension/extension.js';
import { loadDnsUnits } from './dns.js';
import { loadNetworkUnits } from './network.js';
import { loadPortUnits } from './port.js';
import { qosTable } from './qos.js';
import { loadSubnetUnits } from './subnet.js';
import { dhcpTable, dnsTable, switchPortTable, switchTable } from './tables.js';

export const switching: Extension = {
  name: 'switching',
  tables: [switchTable, dhcpTable, switchPortTable, dnsTable, qosTable],
  links: [{ table: 'Logical_Switch', column: 'dns_records' }],
  kinds: {
    network: { after: 'global', load: loadNetworkUnits },
    subnet: { after: 'pvlan', load: loadSubnetUnits },
    port: { after: 'subnet', load: loadPortUnits },
    dns: { after: 'port', load: loadDnsUnits },
  },
};
