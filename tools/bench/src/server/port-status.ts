// How soon SQL follows OVN. Everything is judged from SQL, the same way for each contender.
import { setUp } from '@ovnkeeper/testbed';
import { setTimeout as delay } from 'node:timers/promises';
import { median } from '../medians.js';
import { usage, type Arena, type Running } from './contenders.js';

const SINGLE_PORTS = 9;
const LIMIT_MS = 1_800_000;

export interface Timings {
  ports: number;
  startMs: number;
  singleMs: number;
  burstMs: number;
  startCpuSeconds: number;
  burstCpuSeconds: number;
}

export async function timePortStatus(arena: Arena, start: () => Promise<Running>): Promise<Timings> {
  const { sql, nb } = arena;
  const count = async (from: string, ...values: unknown[]): Promise<number> =>
    Number((await sql.query(`SELECT COUNT(*) AS n FROM ${from}`, values))[0]?.n);
  const vms = new Set(
    (await sql.query("SELECT id FROM ports WHERE device_owner LIKE 'compute:%' AND status = 'DOWN'")).map(
      (row) => row.id,
    ),
  );
  const switchPorts = (await nb.rows('Logical_Switch_Port')).filter((row) => vms.has(row.name));
  const VMS = "ports p WHERE device_owner LIKE 'compute:%'";
  const carried = (): Promise<void> =>
    until(
      200,
      async () =>
        (await count(
          'ovn_revision_numbers r JOIN standardattributes s ON s.id = standard_attr_id WHERE r.revision_number <> s.revision_number AND r.resource_type = "ports"',
        )) === 0,
    );

  // Each contender gives a port that is down its provisioning block, which shows when it has seen them all.
  await sql.query('DELETE FROM provisioningblocks');
  const running = await start();
  await until(
    20,
    async () =>
      (await count(`provisioningblocks k JOIN ${VMS} AND p.standard_attr_id = k.standard_attr_id`)) >=
      switchPorts.length,
  );
  const startMs = Date.now() - running.startedAt;
  const startCpuSeconds = usage(running).cpuSeconds;
  await untilQuiet(running);

  const singles: number[] = [];
  for (const { _uuid, name } of switchPorts.slice(0, SINGLE_PORTS)) {
    const startedAt = performance.now();
    await nb.transact(...setUp([_uuid], true));
    await until(1, async () => (await count("ports WHERE id = ? AND status = 'ACTIVE'", name)) === 1);
    singles.push(performance.now() - startedAt);
    await carried();
    await nb.transact(...setUp([_uuid], false));
    await until(20, async () => (await count("ports WHERE id = ? AND status = 'DOWN'", name)) === 1);
    await carried();
    await untilQuiet(running);
  }

  const cpuBefore = usage(running).cpuSeconds;
  const startedAt = performance.now();
  await nb.transact(
    ...setUp(
      switchPorts.map((row) => row._uuid),
      true,
    ),
  );
  await until(20, async () => (await count(`${VMS} AND status = 'ACTIVE'`)) >= switchPorts.length);
  const burstMs = performance.now() - startedAt;
  await carried();
  return {
    ports: switchPorts.length,
    startMs,
    singleMs: median(singles),
    burstMs,
    startCpuSeconds,
    burstCpuSeconds: usage(running).cpuSeconds - cpuBefore,
  };
}

/** Until it has used next to no CPU for a while. */
export async function untilQuiet(running: Running, forMs = 500): Promise<void> {
  await until(0, async () => {
    const before = usage(running).cpuSeconds;
    await delay(forMs);
    return usage(running).cpuSeconds - before <= (0.05 * forMs) / 1000;
  });
}

/** Pauses for `everyMs`, or for 1% of the time so far, so that polling takes little from a slow contender. */
async function until(everyMs: number, probe: () => Promise<boolean>): Promise<void> {
  const startedAt = performance.now();
  while (!(await probe())) {
    const elapsedMs = performance.now() - startedAt;
    if (elapsedMs > LIMIT_MS) throw new Error('the contender did not finish');
    await delay(Math.max(everyMs, elapsedMs / 100));
  }
}
