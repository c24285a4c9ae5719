import type { Extension } from '../../extension/extension.js';
import { externalId } from '../../resources/names.js';
import { loadAddressGroups } from './address-group.js';
import { loadGlobal } from './global.js';
import { loadPrivateVlans } from './pvlan.js';
import { loadSecurityGroups } from './security-group.js';
import { securityTables } from './tables.js';

export const security: Extension = {
  name: 'security',
  tables: securityTables,
  links: [
    { table: 'Port_Group', column: 'ports', recordedIn: `external_ids:${externalId.securityGroupIds}` },
  ],
  kinds: {
    global: { load: (_ids, source) => loadGlobal(source) },
    addressGroup: { after: 'network', load: loadAddressGroups },
    securityGroup: { after: 'addressGroup', load: loadSecurityGroups },
    pvlan: { after: 'securityGroup', load: loadPrivateVlans },
  },
};
