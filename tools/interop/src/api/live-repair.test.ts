// Repairs run back to back while clients use upstream's API. LIVE_MINUTES and API_SEED vary the run.
// API_CLOUDS names a folder that keeps the cloud, the API's log and the journals.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { loadSettings } from '@ovnkeeper/neutron';
import { Journal, type JournalContents } from '@ovnkeeper/revision-sync';
import { bin, run, Sandbox, startReference, withoutReference, type Finished } from '@ovnkeeper/testbed';
import t from 'tap';
import { Activity } from './activity.js';
import { optionSets } from './option-sets.js';
import { describeCall, failedByItself } from './upstream-faults.js';
import { Witness, type Sighting } from './witness.js';

const minutes = Number(process.env.LIVE_MINUTES ?? 10);
const CLIENTS = 4;
/** A repair pauses while it doubts a difference, so a single loop would leave gaps. */
const LOOPS = 2;
const MOST_STEPS = 20_000;

t.setTimeout(3_600_000);

function tally(words: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(', ');
}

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

    const written: JournalContents['units'] = [];
    for (const journal of journals) written.push(...(await Journal.read(journal)).units);
    const edits = written
      .flatMap((unit) => unit.edits)
      .filter((edit) => edit.op !== 'set' || edit.from !== edit.to);
    const ours = (op: string, sightings: Sighting[]): string[] => {
      const uuids = new Set(edits.filter((edit) => edit.op === op).map((edit) => edit.uuid));
      return sightings.filter((each) => each.uuids.some((uuid) => uuids.has(uuid))).map((each) => each.what);
    };

    const apiLog = await readFile(join(reference.logDirectory, 'api.log'), 'utf8');
    const failed = calls.filter(({ status = 0 }) => status >= 500);
    t.comment(
      `exceptions that the API logged: ${tally(apiLog.match(/(?<= ERROR \S+ )[\w.]+(?=: |$)/gm) ?? [])}`,
    );
    t.comment(
      `calls: ${tally(calls.map(({ method, status = 0 }) => (status < 400 ? method : `status ${status}`)))}`,
    );
    t.comment(`repairs: ${tally(repairs.map(({ status }) => `exit ${status}`))}`);
    t.comment(`edits: ${tally(edits.map((edit) => `${edit.op} ${edit.table}`).sort())}`);
    t.comment(`rows seen: ${JSON.stringify(witness.seen)}`);
    t.comment(
      `by anyone: ${witness.deletedWhileLive.length} deleted while live, ${witness.duplicated.length} duplicated`,
    );
    for (const { status, stdout, stderr } of repairs)
      if (status !== 0) t.comment(stderr || stdout.slice(-900));

    t.ok(edits.length > 0, 'the repairs wrote something');
    t.strictSame(
      failed.filter((call) => !failedByItself(call, apiLog)).map(describeCall),
      [],
      'no call fails because of a repair',
    );
    t.strictSame(ours('delete', witness.deletedWhileLive), [], 'no live row is deleted');
    t.strictSame(ours('insert', witness.duplicated), [], 'no row is duplicated');
    t.strictSame(ours('insert', witness.revokedButBack), [], 'no revoked rule returns');
    t.equal(last.status, 0, 'a repair of the quiet cloud succeeds', { output: last.stdout });
    t.equal(log.status, 0, 'a final log finds nothing', { output: log.stdout });
    if (process.env.API_CLOUDS) {
      const folder = `${process.env.API_CLOUDS}/live`;
      await reference.run('dump', folder);
      await run('cp', ['-r', reference.logDirectory, ...journals, folder]);
    }
  },
);
