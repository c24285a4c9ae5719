// neutron-fwaas with its OVN driver.
import { foreignPlugins, idsOfKind, portGroupName, type Extension, type Settings } from '@ovnkeeper/neutron';
import { ref } from '@ovnkeeper/revision-sync';
import { isIgnored, pluginOptions, usesOvnDriver } from '../plugin.js';
import { readGroups, readMembers } from './groups.js';
import { firewallTables, projectGroup } from './rows.js';

const NAME = 'firewall_v2';

function enabled(settings: Settings): boolean {
  return (
    foreignPlugins(settings).includes(NAME) &&
    !isIgnored(settings, NAME) &&
    usesOvnDriver(settings, 'FIREWALL_V2')
  );
}

export const firewall: Extension = {
  name: NAME,
  sqlTables: [
    'alembic_version_fwaas',
    'default_firewall_groups',
    'firewall_group_port_associations_v2',
    'firewall_groups_v2',
    'firewall_policy_rule_associations_v2',
    'firewall_rules_v2',
  ],
  enabled,
  options: pluginOptions,
  tables: firewallTables,
  links: [{ table: 'Port_Group', column: 'ports' }],
  kinds: {
    firewall: {
      after: 'securityGroup',
      parseId: (text) => text.toLowerCase(),
      async load(ids, { sql, observed }) {
        const groups = await readGroups(sql, ids);
        return {
          ids: () => groups.keys(),
          project(id) {
            const group = groups.get(id);
            if (!group) return { rows: [] };
            const desired = projectGroup(group, observed);
            const isIdle = ids !== 'all' && desired.rows.length === 0;
            return isIdle ? { ...desired, warnings: ['it has no ports, and needs no rows'] } : desired;
          },
        };
      },
    },
  },
  additions: {
    async port(ids, { sql }) {
      const members = await readMembers(sql, 'port_id', ids);
      const groupIds = new Map(members.map((row) => [row.port_id, row.firewall_group_id]));
      return (portId) => {
        const id = groupIds.get(portId);
        if (!id) return undefined;
        const memberOf = [{ holder: ref('Port_Group', portGroupName(id)), column: 'ports' }];
        return {
          amends: [{ table: 'Logical_Switch_Port', key: portId, memberOf }],
          needs: () => [`firewall:${id}`],
        };
      };
    },
  },
  async widen(units, db) {
    const members = [
      ...(await readMembers(db, 'firewall_group_id', idsOfKind(units, 'firewall'))),
      ...(await readMembers(db, 'port_id', idsOfKind(units, 'port'))),
    ];
    return members.flatMap((row) => [`firewall:${row.firewall_group_id}`, `port:${row.port_id}`] as const);
  },
};
