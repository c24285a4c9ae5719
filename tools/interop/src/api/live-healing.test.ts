// A server with heal = repair runs while clients use upstream's API, and NB is damaged. LIVE_MINUTES and API_SEED vary the run.
import { loadSettings } from '@ovnkeeper/neutron';
import type { Change, UnitPlan } from '@ovnkeeper/revision-sync';
import {
  asCloud,
  bin,
  output,
  Sandbox,
  startReference,
  startServer,
  toIni,
  waitFor,
  withoutReference,
} from '@ovnkeeper/testbed';
import { readdir, writeFile } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import t from 'tap';
import { Activity } from './activity.js';
import { Dice } from './dice.js';
import { tally, testHarmless } from './harm.js';
import { optionSets } from './option-sets.js';
import { describeChange, faultsAfter } from './upstream-faults.js';
import { HEALING_LIMIT_MS, Vandal, type Strike } from './vandal.js';
import { Witness } from './witness.js';

const minutes = Number(process.env.LIVE_MINUTES ?? 10);
const seed = `heal${process.env.API_SEED ?? ''}`;
const CLIENTS = 4;
/** These build for a while, and what they leave is damaged. The API itself fails on a resource whose rows are gone. */
const VICTIMS = 2;
const BUILDING_STEPS = 6 * minutes;
const MOST_STEPS = 20_000;
/** Any quicker, and in so small a cloud the brake would take the repairs for a mass deletion. */
const VOLLEY_EVERY_MS = 15_000;

const OWNERS = `SELECT id FROM (
  SELECT id, project_id FROM networks UNION SELECT id, project_id FROM subnets UNION SELECT id, project_id FROM ports
  UNION SELECT id, project_id FROM routers UNION SELECT id, project_id FROM floatingips
  UNION SELECT id, project_id FROM securitygroups UNION SELECT id, project_id FROM address_groups) resources
  WHERE project_id IN (?)`;

interface Audit {
  units: UnitPlan[];
  sql: { summary: string }[];
  findings: { severity: string; message: string }[];
}

function contestsIn(serverLog: string): { unit: string; change: Change }[] {
  const lines = serverLog.matchAll(/a field is contested.*? unit=(\S+) .* change=(\{.*\}) seconds=/g);
  return [...lines].map(([, unit = '', change = '']) => ({ unit, change: JSON.parse(change) as Change }));
}

t.setTimeout(3_600_000);

await t.test(
  'healing beside a live API mends damage, and does no harm',
  { skip: withoutReference, timeout: 3_600_000 },
  async (t) => {
    const sandbox = Sandbox.for(t);
    const reference = await startReference(sandbox, {
      switches: ['--workers', '2'],
      overrides: { ...optionSets.distributed },
    });
    const cloud = asCloud(sandbox, reference);
    const activity = await Activity.start(reference, { seed, clients: CLIENTS + VICTIMS });
    const { calls } = activity.api;
    const witness = await Witness.start(sandbox, await loadSettings(reference.configFiles), calls);

    const config = sandbox.path('heal.conf');
    await writeFile(
      config,
      toIni({ 'ovnkeeper.heal': 'repair', 'ovnkeeper.heal_journal': sandbox.path('healed') }),
    );
    const server = await startServer(sandbox, reference, [
      '--config-file',
      config,
      '--role=events,maintenance',
    ]);
    const metric = async (name: string): Promise<number | undefined> =>
      (await server.metrics()).get(`ovnkeeper_${name}`);
    await activity.run(BUILDING_STEPS);
    const victims = new Set(
      (await cloud.sql.query<{ id: string }>(OWNERS, [activity.retire(VICTIMS)])).map(({ id }) => id),
    );
    const vandal = await Vandal.start(sandbox, reference, new Dice(seed));

    const timeIsUp = AbortSignal.timeout(minutes * 60_000);
    const strikes: Strike[] = [];
    async function damage(): Promise<void> {
      while (!timeIsUp.aborted) {
        const due = delay(VOLLEY_EVERY_MS);
        strikes.push(...(await vandal.volley((unit) => victims.has(unit.split(':')[1] ?? ''))));
        await due;
      }
    }
    await Promise.all([activity.run(MOST_STEPS, timeIsUp), damage()]);
    // The API can undo a repair at call after call, and the server then leaves that field alone for a while.
    const faultOf = faultsAfter(calls, optionSets.distributed);
    async function drift(): Promise<string[]> {
      const args = [...reference.configArgs, '--ovn-neutron_sync_mode', 'log', '--format', 'json'];
      const { units, sql, findings } = JSON.parse(await output(bin('ovnkeeper-sync'), args)) as Audit;
      const contested = new Set(contestsIn(server.process.stderr).map(({ unit }) => unit));
      return [
        ...units.flatMap(({ unit, changes, blocked }) => [
          ...changes.filter((change) => !(contested.has(unit) && faultOf(change))).map(describeChange),
          ...(blocked === undefined ? [] : [blocked]),
        ]),
        ...sql.map(({ summary }) => summary),
        ...findings.filter(({ severity }) => severity === 'problem').map(({ message }) => message),
      ];
    }
    // Rows that the API failed to insert wait for the grace period, and the rolling audit finds the rest of its own drift.
    await waitFor('the drift to go', async () => (await drift()).length === 0, 120_000).catch(() => {});
    const left = await drift();
    await witness.finish();

    const times = strikes
      .filter(({ outcome }) => outcome === 'healed')
      .map(({ ms }) => Math.round(ms))
      .sort((left, right) => left - right);
    t.comment(
      `damage: ${tally(strikes.map(({ outcome }) => outcome))}, of ${new Set(strikes.map(({ kind }) => kind)).size} kinds`,
    );
    t.comment(`healed in ${times[times.length >> 1]} ms at the median, and ${times.at(-1)} ms at most`);
    t.ok(times.length > 0, 'some damage was healed');
    t.strictSame(
      strikes.filter(({ outcome }) => outcome === 'stayed'),
      [],
      `all damage heals within ${HEALING_LIMIT_MS} ms`,
    );
    const journals = (await readdir(sandbox.directory))
      .filter((name) => name.startsWith('healed'))
      .map((name) => sandbox.path(name));
    await testHarmless(t, {
      witness,
      calls,
      journals,
      logDirectory: reference.logDirectory,
      destroyed: vandal.destroyed,
    });
    t.equal(await metric('brake_holding'), 0, 'the brake does not hold');
    const contests = contestsIn(server.process.stderr).map(({ change }) => change);
    t.comment(`contested: ${tally(contests.map((change) => faultOf(change) ?? 'unexplained')) || 'nothing'}`);
    t.ok(contests.length >= ((await metric('contested_resources')) ?? NaN), 'each contest is logged');
    t.strictSame(
      contests.filter((change) => !faultOf(change)),
      [],
      "only upstream's known faults are contested",
    );
    t.strictSame(left, [], 'a final log finds nothing else');
    if (!t.passing())
      t.comment(
        server.process.stderr
          .split('\n')
          .filter((line) => /WARN|ERROR/i.test(line))
          .map((line) => line.slice(0, 500))
          .slice(-40)
          .join('\n'),
      );
  },
);
