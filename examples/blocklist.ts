// An extension. For each row of a table of your own, it keeps an ACL that drops a network's traffic from a prefix.
//
//   CREATE TABLE blocklist (id VARCHAR(36) PRIMARY KEY, network_id VARCHAR(36), cidr VARCHAR(43));
//
//   [ovnkeeper]
//   extensions = ./blocklist.js
import { isIPv4 } from 'node:net';
import { optionsOf, ovnName, ownTable, rowsWhere, type Extension } from '@ovnkeeper/neutron';
import { inGroup } from '@ovnkeeper/oslo-config';
import { ref, type Desired } from '@ovnkeeper/revision-sync';

interface Entry {
  id: string;
  network_id: string;
  cidr: string;
}

const options = inGroup('blocklist', {
  priority: { type: 'integer', default: 3000, min: 0, max: 32_767, help: 'The priority of its ACLs.' },
});

// Which rows are ours, and which of their fields. All else is left alone.
const acls = ownTable('ACL', {
  parent: { table: 'Logical_Switch', column: 'acls' },
  key: (row) => row.external_ids.blocked,
  unit: ({ external_ids: { blocked } }) => (blocked ? `blocked:${blocked}` : undefined),
  columns: ['direction', 'priority', 'match', 'action'],
  keys: { external_ids: ['blocked'] },
});

function project({ id, network_id, cidr }: Entry, priority: number): Desired {
  // Throwing blocks this one unit, which keeps the rows that it has.
  if (!isIPv4(cidr.replace(/\/\d\d?$/, ''))) throw new Error(`${cidr} is not an IPv4 prefix`);
  const match = `ip4.src == ${cidr}`;
  const acl = acls.row(
    id,
    { direction: 'to-lport', priority, match, action: 'drop', external_ids: { blocked: id } },
    { parent: ref('Logical_Switch', ovnName(network_id)) },
  );
  return { name: cidr, rows: [acl], needs: () => [`network:${network_id}`] };
}

export default {
  name: 'blocklist',
  options,
  tables: [acls],
  kinds: {
    blocked: {
      after: 'network',
      async load(ids, { sql, settings }) {
        const { priority } = optionsOf(options, settings).blocklist;
        const query = sql.withTables<{ blocklist: Entry }>().selectFrom('blocklist').selectAll();
        const entries = new Map((await rowsWhere(query, 'id', ids)).map((entry) => [entry.id, entry]));
        return {
          ids: () => entries.keys(),
          project(id) {
            const entry = entries.get(id);
            return entry ? project(entry, priority) : { rows: [] };
          },
        };
      },
    },
  },
} satisfies Extension;
