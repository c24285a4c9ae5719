import { listPendingFloatingPorts, tidyPendingFloatingPort } from '@ovnkeeper/neutron';
import { did } from '@ovnkeeper/runtime';
import type { Turn } from '../../context.js';
import type { Controller } from '../../controller.js';
import { timedJob } from '../../timed-job.js';

/** A port is touched only when it was seen PENDING a whole interval ago: it may just be in the making. */
export function floatingIpJanitor(everyMs = 300_000): Controller {
  let firstSeen = new Map<string, number>();
  return timedJob({ name: 'floating-ip-janitor', everyMs }, async (turn) => {
    const pending = await listPendingFloatingPorts(turn.db);
    const now = performance.now();
    firstSeen = new Map(pending.map((id) => [id, firstSeen.get(id) ?? now]));
    for (const [portId, seenAt] of firstSeen) {
      if (now - seenAt < everyMs) continue;
      await tidy(portId, turn).catch((err: unknown) =>
        turn.logger.warn({ err, portId }, 'cannot tidy the port of an unfinished floating IP'),
      );
    }
  });
}

async function tidy(portId: string, turn: Turn): Promise<void> {
  const outcome = await tidyPendingFloatingPort(turn.db, turn.settings, portId);
  if (outcome === 'finished') did(turn, { portId }, "set a floating IP's port to its device id");
  if (outcome === 'deleted') did(turn, { portId }, 'delete a port whose floating IP was never created');
  if (outcome === 'foreign address') {
    turn.logger.warn(
      { portId },
      'a port has no floating IP; delete it through the API, so that the IPAM driver frees its address',
    );
  }
}
