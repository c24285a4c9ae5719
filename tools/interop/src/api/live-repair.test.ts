// Repairs run back to back while clients use upstream's API. LIVE_MINUTES and API_SEED vary the run.
// API_CLOUDS names a folder that keeps the cloud, the API's log and the journals.
import { loadSettings } from '@ovnkeeper/neutron';
import { bin, run, Sandbox, startReference, withoutReference, type Finished } from '@ovnkeeper/testbed';
import t from 'tap';
import { Activity } from './activity.js';
import { optionSets } from './option-sets.js';
import { tally, testHarmless } from './harm.js';
import { Witness } from './witness.js';

const minutes = Number(process.env.LIVE_MINUTES ?? 10);
const CLIENTS = 4;
/** A repair pauses while it doubts a difference, so a single loop would leave gaps. */
const LOOPS = 2;
const MOST_STEPS = 20_000;

t.setTimeout(3_600_000);

await t.test(
  'repairs beside a live API do no harm',
  { skip: withoutReference, timeout: 3_600_000 },
  async (t) => {
    const sandbox = Sandbox.for(t);
    const reference = await startReference(sandbox, {
      switches: ['--workers', '2'],
      overrides: { ...optionSets.distributed },
    });
    const sync = (mode: string, ...flags: string[]): Promise<Finished> =>
      run(bin('ovnkeeper-sync'), [...reference.configArgs, '--ovn-neutron_sync_mode', mode, ...flags]);
    const activity = await Activity.start(reference, {
      seed: `live${process.env.API_SEED ?? ''}`,
      clients: CLIENTS,
    });
    const { calls } = activity.api;
    const witness = await Witness.start(sandbox, await loadSettings(reference.configFiles), calls);

    const timeIsUp = AbortSignal.timeout(minutes * 60_000);
    const journals = Array.from({ length: LOOPS }, () => sandbox.freshPath('journal'));
    const repairs: Finished[] = [];
    async function repairAgainAndAgain(journal: string): Promise<void> {
      while (!timeIsUp.aborted) repairs.push(await sync('repair', '--journal', journal));
    }
    await Promise.all([activity.run(MOST_STEPS, timeIsUp), ...journals.map(repairAgainAndAgain)]);
    const last = await sync('repair', '--journal', journals[0] ?? '');
    const log = await sync('log', '--detailed-exitcode');
    await witness.finish();

    t.comment(`repairs: ${tally(repairs.map(({ status }) => `exit ${status}`))}`);
    for (const { status, stdout, stderr } of repairs)
      if (status !== 0) t.comment(stderr || stdout.slice(-900));

    await testHarmless(t, { witness, calls, journals, logDirectory: reference.logDirectory });
    t.equal(last.status, 0, 'a repair of the quiet cloud succeeds', { output: last.stdout });
    t.equal(log.status, 0, 'a final log finds nothing', { output: log.stdout });
    if (process.env.API_CLOUDS) {
      const folder = `${process.env.API_CLOUDS}/live`;
      await reference.run('dump', folder);
      await run('cp', ['-r', reference.logDirectory, ...journals, folder]);
    }
  },
);
