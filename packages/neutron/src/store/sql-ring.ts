import { HashRing, nodeId, type RingNode, type RingStore } from '@ovnkeeper/hashring';
import { sql } from 'kysely';
import { OWN_NODE_SUFFIX } from '../db/api-workers.js';
import { groupBy } from '../db/bulk.js';
import { schemaOf } from '../db/older-schema.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { NOVA_OUTBOX_GROUP } from './nova-outbox.js';

export { PYTHON_RING_GROUP } from '../db/api-workers.js';
/** The group that only ovnkeeper servers join. Neutron's workers do not see it. */
export const OVNKEEPER_RING_GROUP = 'ovnkeeper';

// The columns hold UTC with no zone. One clock for every server also makes their skew harmless.
const utcNow = sql<Date>`utc_timestamp()`;
const ageMs = sql<number>`timestampdiff(second, updated_at, ${utcNow}) * 1000`;

/** The node that a server process registers. */
export function ringNode(group: string, host: string, pid: number): RingNode {
  // A starting API worker deletes the rows that carry its hostname. It must not share an id either,
  // as it could when both run in containers with the same process id.
  const hostname = host + OWN_NODE_SUFFIX;
  return { id: nodeId(group, hostname, pid), group, hostname };
}

/** Ring membership in Neutron's `ovn_hash_ring` table. Ages are in whole seconds. */
export function sqlRingStore(db: Database): RingStore {
  return {
    async heartbeat({ id, group, hostname }) {
      await inTransaction(db, (transaction) =>
        transaction
          .insertInto('ovn_hash_ring')
          .values({ node_uuid: id, group_name: group, hostname, created_at: utcNow, updated_at: utcNow })
          .onDuplicateKeyUpdate({ updated_at: utcNow })
          .execute(),
      );
    },
    async liveNodes(group, maxAgeMs) {
      const rows = await db
        .selectFrom('ovn_hash_ring')
        .select('node_uuid')
        .where('group_name', '=', group)
        .where(ageMs, '<=', maxAgeMs)
        .execute();
      return rows.map((row) => row.node_uuid);
    },
    async remove({ id, group }) {
      await inTransaction(db, (transaction) =>
        transaction
          .deleteFrom('ovn_hash_ring')
          .where('node_uuid', '=', id)
          .where('group_name', '=', group)
          .execute(),
      );
    },
  };
}

export interface RingNodeStatus extends RingNode {
  createdAt: Date;
  /** The time since the last heartbeat. */
  ageMs: number;
  live: boolean;
  /** The fraction of its group's keys that the node owns; 0 unless it is live. */
  share: number;
}

/** Every row of every group. `expiryMs` gives the groups whose nodes do not last as long as Neutron's. */
export async function listRingNodes(
  db: Database,
  expiryMs: Readonly<Record<string, number>> = {},
): Promise<RingNodeStatus[]> {
  const rows = await db
    .selectFrom('ovn_hash_ring')
    .select([
      'node_uuid as id',
      'group_name as group',
      'hostname',
      'created_at as createdAt',
      ageMs.as('ageMs'),
    ])
    .where('group_name', '!=', NOVA_OUTBOX_GROUP)
    .orderBy('group_name')
    .orderBy('hostname')
    .orderBy('node_uuid')
    .execute();
  return [...groupBy(rows, (row) => row.group)].flatMap(([group, nodes]) => {
    const live = nodes.filter(
      (node) => node.ageMs <= (expiryMs[group] ?? schemaOf(db).traits.ringExpirySeconds * 1000),
    );
    const shares = new HashRing(live.map((node) => node.id)).shares();
    return nodes.map((node) => ({ ...node, live: shares.has(node.id), share: shares.get(node.id) ?? 0 }));
  });
}
