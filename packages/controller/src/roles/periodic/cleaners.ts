import {
  deleteExpiredReservations,
  deleteIdleRingRows,
  listDeadAgents,
  type Settings,
} from '@ovnkeeper/neutron';
import { did } from '@ovnkeeper/runtime';
import type { Controller } from '../../controller.js';
import { timedJob } from '../../timed-job.js';

const RESERVATION_GRACE_SECONDS = 120;
const DAY_SECONDS = 86_400;
const RING_ROW_LIFE_SECONDS = 5 * DAY_SECONDS;
const DEAD_AGENTS_LISTED = 50;

/** An API request that dies leaves its quota reservation behind. */
export function reservationCleaner(): Controller {
  return timedJob({ name: 'quota-reservations', everyMs: RESERVATION_GRACE_SECONDS * 1000 }, async (turn) => {
    const count = await deleteExpiredReservations(turn.db, RESERVATION_GRACE_SECONDS);
    if (count > 0) did(turn, { count }, 'delete expired quota reservations');
  });
}

/** A worker that is killed never removes its row. */
export function oldRingRowCleaner(): Controller {
  return timedJob({ name: 'old-ring-rows', everyMs: DAY_SECONDS * 1000 }, async (turn) => {
    const count = await deleteIdleRingRows(turn.db, RING_ROW_LIFE_SECONDS);
    if (count > 0) did(turn, { count }, 'delete hash ring rows that were idle for five days');
  });
}

/** Only agents that report over RPC are in this table. OVN's are not. */
export function deadAgentLog({ DEFAULT: { agent_down_time } }: Settings): Controller {
  const everyMs = Math.max(Math.floor(agent_down_time / 2), 1) * 1000;
  return timedJob({ name: 'dead-agents', everyMs }, async ({ db, settings, logger }) => {
    const dead = await listDeadAgents(db, settings);
    if (dead.length === 0) return;
    logger.warn({ count: dead.length, agents: dead.slice(0, DEAD_AGENTS_LISTED) }, 'some agents are dead');
  });
}
