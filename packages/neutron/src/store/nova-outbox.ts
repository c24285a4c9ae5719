// Events that Nova is owed. A row is written with the status change and deleted after Nova's answer,
// so a server that dies in between leaves a record. Neutron's schema has no table for this and must not
// be altered, so the rows form a group of `ovn_hash_ring`, which Python reads by its own group alone.
import { sql } from 'kysely';
import { chunks, groupBy, rowsWhere, type Selection } from '../db/bulk.js';
import type { Database } from '../db/tables/index.js';
import { inTransaction } from '../db/transactions.js';
import { deleteByKey } from './by-key.js';

/** Ends with the version of the format: `node_uuid` is the port, and `hostname` is the note. */
export const NOVA_OUTBOX_GROUP = 'nova-outbox-v1';

export interface OwedEvent {
  portId: string;
  /** The event's name and a token that tells this one from a later one, with a space between. */
  note: string;
}

export interface NovaOutbox {
  /** A port has one row: a newer event replaces an older one. */
  put(events: readonly OwedEvent[]): Promise<void>;
  list(portIds: Selection): Promise<OwedEvent[]>;
  /** Leaves rows that have been replaced. */
  remove(events: readonly OwedEvent[]): Promise<void>;
}

export function novaOutbox(db: Database): NovaOutbox {
  return {
    async put(events) {
      const now = sql<Date>`utc_timestamp()`;
      const common = { group_name: NOVA_OUTBOX_GROUP, created_at: now, updated_at: now };
      for (const some of chunks(events)) {
        await db
          .insertInto('ovn_hash_ring')
          .values(some.map(({ portId, note }) => ({ ...common, node_uuid: portId, hostname: note })))
          .onDuplicateKeyUpdate({ hostname: sql`values(hostname)`, updated_at: now })
          .execute();
      }
    },
    list(portIds) {
      const query = db
        .selectFrom('ovn_hash_ring')
        .select(['node_uuid as portId', 'hostname as note'])
        .where('group_name', '=', NOVA_OUTBOX_GROUP);
      return rowsWhere(query, 'node_uuid', portIds);
    },
    async remove(events) {
      const strikeOut = async (tx: Database): Promise<void> => {
        for (const [note, group] of groupBy(events, (event) => event.note)) {
          const keys = { node_uuid: group.map((event) => event.portId), group_name: NOVA_OUTBOX_GROUP };
          await deleteByKey(tx, 'ovn_hash_ring', keys, sql`hostname = ${note}`);
        }
      };
      if (events.length > 0) await (db.isTransaction ? strikeOut(db) : inTransaction(db, strikeOut));
    },
  };
}
