import type { RingNode, RingStore } from '@ovnkeeper/hashring';
import { ConstraintError, type Client, type MapOf } from '@ovnkeeper/ovsdb';

const COLUMN = 'external_ids';

/**
 * Keeps a ring's heartbeats as keys of `external_ids` in the database's one-row table, such as `NB_Global`.
 * No clocks are compared: a node is alive while this process sees its value change.
 */
export function ovsdbRingStore(client: Client): RingStore {
  const { name: database, tables } = client.schema;
  const table = [...tables.values()].find(
    ({ maxRows, isRoot, columns }) => maxRows === 1 && isRoot && columns.has(COLUMN),
  )?.name;
  if (table === undefined)
    throw new Error(`${database} has no one-row table with ${COLUMN} to keep a ring in`);
  const seen = new Map<string, { value: string; since: number; expired: boolean }>();
  let beats = 0;

  const write = async (changes: MapOf<string | undefined>): Promise<void> => {
    const transaction = client.transaction();
    transaction.setKeys(table, [], COLUMN, changes);
    await transaction.commit();
  };
  const read = async (): Promise<MapOf | undefined> =>
    (await client.select(table, [], [COLUMN]))[0]?.[COLUMN] as MapOf | undefined;

  /** A new database has no such row until northd, or any ovn-nbctl command, makes it. */
  const ensureRow = async (): Promise<void> => {
    if (await read()) return;
    const transaction = client.transaction();
    transaction.insert(table, {});
    await transaction.commit().catch((error: unknown) => {
      if (!(error instanceof ConstraintError)) throw error;
    });
  };

  return {
    async heartbeat(node) {
      await ensureRow();
      // A node that was only slow puts itself back.
      const dead = [...seen].filter(([, { expired }]) => expired).map(([key]) => [key, undefined] as const);
      await write({ ...Object.fromEntries(dead), [keyOf(node)]: `${node.hostname} ${++beats}` });
    },
    remove: (node) => write({ [keyOf(node)]: undefined }),
    async liveNodes(group, maxAgeMs) {
      const prefix = keyOf({ group, id: '' });
      const present = (await read()) ?? {};
      const now = performance.now();
      for (const key of seen.keys()) if (!(key in present)) seen.delete(key);
      return Object.entries(present).flatMap(([key, value]) => {
        if (!key.startsWith(prefix)) return [];
        const earlier = seen.get(key);
        const since = earlier?.value === value ? earlier.since : now;
        const expired = now - since > maxAgeMs;
        seen.set(key, { value, since, expired });
        return expired ? [] : key.slice(prefix.length);
      });
    },
  };
}

/** The group is escaped, so that no group's keys start like another's. */
function keyOf({ group, id }: Pick<RingNode, 'group' | 'id'>): string {
  return `ovnkeeper:ring-v1/${group.replace(/[%/]/g, encodeURIComponent)}/${id}`;
}
