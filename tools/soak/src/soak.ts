import { Dice, NothingToPick, Vandal } from '@ovnkeeper/interop';
import type { Sandbox } from '@ovnkeeper/testbed';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { apiSource } from './change/api-source.js';
import { flipPorts, rotateGateways } from './change/chassis.js';
import { Guests } from './change/guests.js';
import { sqlSource } from './change/sql-source.js';
import { audit, revisions, rows } from './checks/agreement.js';
import { findAll, untilRight, unnoticedSabotage, type Check } from './checks/check.js';
import { flatUsage } from './checks/flat-usage.js';
import { foreignState } from './checks/foreign.js';
import { metadata } from './checks/metadata.js';
import { novaEvents, portStatus } from './checks/ports.js';
import { cleanExits, health } from './checks/processes.js';
import { infrastructureFaults, productFaults, type Fault } from './faults.js';
import { changedSchema } from './incidents/changed-schema.js';
import { damage } from './incidents/damage.js';
import { frozenTransaction } from './incidents/frozen-transaction.js';
import { oldCopy } from './incidents/old-copy.js';
import { Report } from './report.js';
import { Agent } from './rig/agent.js';
import { Fleet } from './rig/fleet.js';
import { UsageMeter } from './rig/usage.js';

export interface SoakOptions {
  minutes: number;
  seed: string;
  source: 'sql' | 'api';
  logs: string;
}

/** Later changes mend earlier losses, so the cloud is judged after every round and not only at the end. */
const ROUND_MINUTES = 3;

/** Something that is done again and again. A step may say more closely what it did. */
type Routine = [name: string, everyMs: number, step: () => Promise<string | string[] | void>];

/** Returns whether every check held after every round, and noticed its sabotage at the end. */
export async function soak(
  sandbox: Sandbox,
  options: SoakOptions,
  print: (line: string) => void,
): Promise<boolean> {
  const { minutes, seed, logs } = options;
  const report = new Report(options, print);
  const dice = (purpose: string): Dice => new Dice(`${seed}/${purpose}`);
  const source = await { sql: sqlSource, api: apiSource }[options.source](sandbox, dice('source'), logs);
  const { cloud, paceMs } = source;
  const agent = await Agent.start(sandbox, cloud, logs);
  const vandal = await Vandal.start(
    sandbox,
    { nb: cloud.nb, configArgs: await cloud.configArgs() },
    dice('damage'),
  );
  const foreign = await foreignState(source, agent, vandal.destroyed);
  const [liveRows, nova] = [await rows(cloud, vandal.destroyed), await novaEvents(cloud)];
  const fleet = await Fleet.start(sandbox, cloud, logs);
  const guests = new Guests(source, agent, dice('guests'));
  await guests.fill();
  const meter = new UsageMeter([fleet.survivor.daemon, agent.daemon]);

  const daemons = [...fleet.servers.map(({ daemon }) => daemon), agent.daemon];
  const ofProcesses = [metadata(guests, agent), health(fleet), cleanExits(daemons)];
  const ofData = [revisions(cloud), portStatus(cloud), nova, liveRows, foreign, audit(source)];
  const checks: Check[] = [...ofProcesses, ...ofData];
  const [portDice, gatewayDice] = [dice('ports'), dice('gateways')];
  const routines: Routine[] = [
    ['change', paceMs.change, () => source.change()],
    ['flip ports', paceMs.ports, async () => report.count('ports flipped', await flipPorts(cloud, portDice))],
    ['rotate gateways', paceMs.gateways, () => rotateGateways(cloud, gatewayDice)],
    ['replace a guest', paceMs.guests, () => guests.replaceOldest()],
    ['ask for metadata', 1000, () => guests.ask()],
    ['note rows', 10_000, () => liveRows.note()],
  ];
  // Two series, so that the product's own troubles overlap with those of its databases.
  const series = [
    shuffledForever(productFaults(fleet, agent), dice('product faults')),
    shuffledForever(infrastructureFaults(cloud), dice('infrastructure faults')),
  ];

  async function judge(name: string): Promise<void> {
    const outcome = await untilRight(checks);
    report.round(name, outcome);
    if (outcome.findings.length > 0)
      await cloud.save(join(logs, name.replaceAll('"', '').replaceAll(' ', '-')));
  }

  await judge('start');
  const scene = { cloud, fleet, flipPorts: () => flipPorts(cloud, portDice), portStatus: portStatus(cloud) };
  // Upstream's worker makes none of these promises, and would write through each incident.
  const incidents =
    options.source === 'sql' ? [await oldCopy(scene), frozenTransaction(scene), changedSchema(scene)] : [];
  const rounds = Math.ceil(minutes / ROUND_MINUTES);
  for (let round = 1; round <= rounds; round++) {
    const end = AbortSignal.timeout(Math.round((minutes * 60_000) / rounds));
    await Promise.all([
      ...routines.map((routine) => repeat(routine, end, report)),
      ...series.map((faults) => inflict(faults, end, report)),
      meter.run(end),
    ]);
    await judge(`round ${round} of ${rounds}`);
    const meanwhile = (done: AbortSignal): Promise<void> => repeat(routines[0] as Routine, done, report);
    const damaging = damage({ vandal, source, report, meanwhile, share: 1 / rounds });
    for (const incident of [damaging, ...incidents.splice(0, round === rounds ? Infinity : 1)]) {
      await report.incident(incident);
      await judge(`after "${incident.name}"`);
    }
  }

  const usage = flatUsage(meter);
  report.count('events that Nova took', cloud.nova.events.length);
  report.usage(meter, await findAll([usage]));
  // The sabotage of `cleanExits` ends every daemon, so nothing mends the damage to the data.
  report.sabotage(await unnoticedSabotage([usage, ...checks]));
  return report.finish();
}

/** A step that fails is part of the run: its database may be away. */
async function repeat([name, everyMs, step]: Routine, end: AbortSignal, report: Report): Promise<void> {
  while (!end.aborted) {
    const due = delay(everyMs, undefined, { signal: end }).catch(() => {});
    await step().then(
      (done) => [done ?? name].flat().forEach((what) => report.step(what)),
      (error: unknown) => error instanceof NothingToPick || report.failedStep(name, error),
    );
    await due;
  }
}

/** The last fault outlasts the last change, so that no later event hides what it lost. */
async function inflict(
  faults: Iterator<[Fault, Dice], never>,
  end: AbortSignal,
  report: Report,
): Promise<void> {
  while (!end.aborted) {
    const [fault, dice] = faults.next().value;
    await delay(dice.between(4000, 16_000), undefined, { signal: end }).catch(() => {});
    // If it cannot put things back, the checks will say so.
    await report
      .fault(fault.name, () => fault.run(dice))
      .catch((error) => report.failedStep(fault.name, error));
  }
}

/** Every fault comes once before any comes again. */
function* shuffledForever(faults: readonly Fault[], dice: Dice): Generator<[Fault, Dice], never> {
  for (;;) {
    const left = [...faults];
    while (left.length > 0) yield [left.splice(dice.between(0, left.length - 1), 1)[0] as Fault, dice];
  }
}
