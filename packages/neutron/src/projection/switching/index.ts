import type { Extension } from '../../extension/extension.js';
import { loadDnsUnits } from './dns.js';
import { loadNetworkUnits } from './network.js';
import { loadPortUnits } from './port.js';
import { qosRule } from './qos.js';
import { loadSubnetUnits } from './subnet.js';
import { dhcpRule, dnsRule, switchPortRule, switchRule } from './tables.js';

export const switching: Extension = {
  tables: {
    Logical_Switch: switchRule,
    DHCP_Options: dhcpRule,
    Logical_Switch_Port: switchPortRule,
    DNS: dnsRule,
    QoS: qosRule,
  },
  links: [{ table: 'Logical_Switch', column: 'dns_records' }],
  loaders: { network: loadNetworkUnits, subnet: loadSubnetUnits, port: loadPortUnits, dns: loadDnsUnits },
};
