import type { Extension } from '../../extension/extension.js';
import { loadDnsUnits } from './dns.js';
import { loadNetworkUnits } from './network.js';
import { loadPortUnits } from './port.js';
import { qosTable } from './qos.js';
import { loadSubnetUnits } from './subnet.js';
import { dhcpTable, dnsTable, switchPortTable, switchTable } from './tables.js';

export const switching: Extension = {
  tables: [switchTable, dhcpTable, switchPortTable, dnsTable, qosTable],
  links: [{ table: 'Logical_Switch', column: 'dns_records' }],
  loaders: { network: loadNetworkUnits, subnet: loadSubnetUnits, port: loadPortUnits, dns: loadDnsUnits },
};
