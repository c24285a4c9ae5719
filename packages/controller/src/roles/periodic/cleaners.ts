import { inTransaction, type Settings } from '@ovnkeeper/neutron';
import { sql, type RawBuilder } from 'kysely';
import type { Controller } from '../../controller.js';
import { timedJob } from '../../timed-job.js';

const RESERVATION_GRACE_SECONDS = 120;
const DAY_SECONDS = 86_400;
const RING_ROW_LIFE_SECONDS = 5 * DAY_SECONDS;
const DEAD_AGENTS_LISTED = 50;

/** An API request that dies leaves its quota reservation behind. */
export function reservationCleaner(): Controller {
  return timedJob(
    { name: 'quota-reservations', everyMs: RESERVATION_GRACE_SECONDS * 1000 },
    async ({ db, logger }) => {
      // Deleting by key locks no range of a table that every API request inserts into.
      const expired = await db
        .selectFrom('reservations')
        .select('id')
        .where('expiration', '<', secondsAgo(RESERVATION_GRACE_SECONDS))
        .execute();
      for (const { id } of expired) {
        await inTransaction(db, (transaction) =>
          transaction.deleteFrom('reservations').where('id', '=', id).execute(),
        );
      }
      if (expired.length > 0) logger.info({ count: expired.length }, 'deleted expired quota reservations');
    },
  );
}

/** A worker that is killed never removes its row. */
export function oldRingRowCleaner(): Controller {
  return timedJob({ name: 'old-ring-rows', everyMs: DAY_SECONDS * 1000 }, async ({ db, logger }) => {
    const longAgo = secondsAgo(RING_ROW_LIFE_SECONDS);
    const old = await db
      .selectFrom('ovn_hash_ring')
      .select('node_uuid')
      .where('updated_at', '<', longAgo)
      .execute();
    if (old.length === 0) return;
    await inTransaction(db, (transaction) =>
      transaction.deleteFrom('ovn_hash_ring').where('updated_at', '<', longAgo).execute(),
    );
    logger.info({ count: old.length }, 'deleted hash ring rows that were idle for five days');
  });
}

/** Only agents that report over RPC are in this table. OVN's are not. */
export function deadAgentLog({ DEFAULT: { agent_down_time } }: Settings): Controller {
  const everyMs = Math.max(Math.floor(agent_down_time / 2), 1) * 1000;
  return timedJob({ name: 'dead-agents', everyMs }, async ({ db, logger }) => {
    const dead = await db
      .selectFrom('agents')
      .select(['agent_type as type', 'host', 'heartbeat_timestamp as lastHeartbeat'])
      .where('admin_state_up', '=', 1)
      .where('heartbeat_timestamp', '<', secondsAgo(agent_down_time))
      .orderBy('host')
      .execute();
    if (dead.length === 0) return;
    logger.warn({ count: dead.length, agents: dead.slice(0, DEAD_AGENTS_LISTED) }, 'some agents are dead');
  });
}

function secondsAgo(seconds: number): RawBuilder<Date> {
  return sql<Date>`utc_timestamp() - interval ${seconds} second`;
}
