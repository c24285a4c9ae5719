import { loadExtendedSettings, uncheckedPlugins } from '@ovnkeeper/extensions';
import {
  applyConversion,
  applySync,
  checkIsOvnCloud,
  currentReleases,
  describeReleases,
  findOldForms,
  openCloud,
  openScopedCloud,
  planConversion,
  planSync,
  probeDatabase,
  unitsNamed,
  type Extension,
  type ScopedCloud,
  type Settings,
  type SettingsSource,
} from '@ovnkeeper/neutron';
import { secretsIn } from '@ovnkeeper/oslo-config';
import { Journal, MassDeletionError, savePlan } from '@ovnkeeper/revision-sync';
import { createLogger, describeError, terminalSafe, type Logger } from '@ovnkeeper/service';
import type { CommandLine } from './command-line.js';
import { createDisplay, type Display } from './display/display.js';
import { startRehearsal } from './rehearsal.js';
import { requestOf } from './request.js';
import { summarize } from './summary.js';
import { paceCollections } from './tune-engine.js';

const EXIT = { done: 0, failed: 1, differences: 3 };

/** A one-shot command outlasts an election or a restart, but not an outage. */
const LONGEST_OUTAGE_MS = 30_000;

/** Returns the exit status. `secrets` is filled as soon as they are known, for the caller's error message. */
export async function runCommand(
  commandLine: CommandLine,
  stdout: NodeJS.WriteStream,
  secrets: string[],
): Promise<number> {
  const source: SettingsSource = {
    args: commandLine.configArgs,
    env: process.env,
    defaults: 'sync',
    warn: (slip) => process.stderr.write(`ovnkeeper-sync: warning: ${terminalSafe(slip)}\n`),
  };
  const files = commandLine.rehearsal;
  await using rehearsal = files && (await (await import('@ovnkeeper/rehearsal')).Rehearsal.open(files));
  const {
    settings: given,
    extensions,
    options,
  } = await loadExtendedSettings(rehearsal?.source(source) ?? source);
  secrets.push(...secretsIn(options, given));
  commandLine.checkUnits(extensions);
  checkIsOvnCloud(given);
  const settings = rehearsal ? await startRehearsal(rehearsal, given, mayWrite(commandLine, given)) : given;

  const logger = await loggerFor(settings, secrets, mayWrite(commandLine, settings));
  await using display = await createDisplay(commandLine.flags, stdout, logger);
  const { action } = commandLine;
  const job = { settings, extensions, display, logger };
  return await (action.verb === 'undo'
    ? undo(action.file, commandLine.flags.only, job)
    : sync(commandLine, job));
}

interface Job {
  settings: Settings;
  extensions: readonly Extension[];
  display: Display;
  logger: Logger | undefined;
}

async function sync(commandLine: CommandLine, job: Job): Promise<number> {
  const { flags } = commandLine;
  const { display } = job;
  const request = await requestOf(commandLine, job.settings);
  // A plan is saved to be reviewed first, whatever mode the shared files set.
  const writes = request.mode !== 'log' && flags.savePlan === undefined;
  paceCollections(writes);
  const journalFile = writes ? flags.journal : undefined;
  if (flags.convert && writes && journalFile === undefined && !commandLine.rehearsal)
    throw new Error('--convert needs --journal FILE, so that it can be undone');
  await using journal = journalFile === undefined ? undefined : await Journal.open(journalFile);
  await using cloud = await open(job, journal ? 'everything' : flags.only || writes ? 'on demand' : 'owned');

  display.progress('Reading Neutron');
  // A server that takes no writes is a replica, or cut off from its cluster: what it says may be out of date.
  const problem = writes ? await probeDatabase(cloud.db) : undefined;
  if (problem) throw new Error(problem.message);
  const onProgress = (done: number, total: number): void => display.progress('Comparing', done / total);
  const scope = flags.only && (await unitsNamed(cloud, flags.only));
  const [makePlan, apply] = flags.convert ? [planConversion, applyConversion] : [planSync, applySync];
  const made = await makePlan(cloud, { ...request, scope, onProgress });
  const releases = await currentReleases(cloud);
  const oldForms = flags.convert ? [] : await findOldForms(cloud, made);
  const plan = {
    ...made,
    release: describeReleases(releases),
    oldForms,
    whyNotConvert: releases.whyNotConvert,
    uncheckedPlugins: scope ? [] : uncheckedPlugins(job.settings),
  };
  if (flags.savePlan !== undefined) {
    await savePlan(flags.savePlan, plan.northbound, plan.sql).catch((cause: unknown) => {
      throw new Error(`cannot save the plan in ${flags.savePlan}`, { cause });
    });
  }
  display.plan(plan, { writes, savedTo: flags.savePlan, isJournaled: journal !== undefined });

  const repair = (): ReturnType<typeof applySync> =>
    apply(cloud, plan, {
      journal,
      job: `${commandLine.action.verb} ${request.mode}${flags.convert ? ' --convert' : ''}`,
      allowMassDeletion: flags.allowMassDeletion,
      wait: true,
      mayCloseReplica: true,
      onProgress: (done, total) => display.progress('Repairing', done / total),
      onWait: (units, waitMs) => display.waiting(units, waitMs),
    }).catch((error: unknown) => {
      if (!(error instanceof MassDeletionError)) throw error;
      display.result(plan, undefined);
      throw new Error(`${error.message} ${adviceOn(error)}`);
    });
  const report = writes ? await repair() : undefined;
  display.result(plan, report);

  if (plan.unknown?.length) throw new Error(`--only: neither Neutron nor OVN has ${plan.unknown.join(', ')}`);
  const summary = summarize(plan, report);
  if (report && summary.leftWrong > 0) return EXIT.failed;
  const differs = summary.differences + summary.problems > 0;
  return flags.detailedExitcode && differs ? EXIT.differences : EXIT.done;
}

function adviceOn({ releasedBy = [] }: MassDeletionError): string {
  if (!releasedBy.includes('force')) return 'If so, give --allow-mass-deletion.';
  const flags = releasedBy.includes('allowMassDeletion') ? '--force --allow-mass-deletion' : '--force';
  return `If it was restored on purpose, give ${flags}: all that OVN has gained since is then removed.`;
}

async function undo(file: string, names: readonly string[] | undefined, job: Job): Promise<number> {
  const { units, cutOff } = await Journal.read(file);
  await using cloud = await open(job, 'everything');
  const only: string[] | undefined = names && (await unitsNamed(cloud, names));
  const absent = only?.filter((unit) => !units.some((each) => each.unit === unit)) ?? [];
  if (absent.length > 0) throw new Error(`--only: the journal has nothing of ${absent.join(', ')}`);
  const journal = { units: units.filter(({ unit }) => only?.includes(unit) ?? true), cutOff };
  const onProgress = (done: number, total: number): void => job.display.progress('Undoing', done / total);
  const results = await cloud.sync.undo(journal, { onProgress, job: 'undo' });
  job.display.undone(results, cutOff);
  return results.some(({ outcome }) => outcome === 'skipped') ? EXIT.failed : EXIT.done;
}

async function open(
  { settings, extensions, display, logger }: Job,
  rows: 'everything' | 'owned' | 'on demand',
): Promise<ScopedCloud> {
  display.progress('Reading OVN');
  const options = {
    extensions,
    everyColumn: rows === 'everything',
    logger,
    longestOutageMs: LONGEST_OUTAGE_MS,
  };
  return (rows === 'on demand' ? openScopedCloud : openCloud)(settings, options);
}

/** Standard output already tells all, so there is a log only where the settings ask for one. */
async function loggerFor(
  { DEFAULT: options }: Settings,
  secrets: string[],
  isNeeded: boolean,
): Promise<Logger | undefined> {
  if (!options.debug && !options.log_file && !options.log_dir) return undefined;
  try {
    return await createLogger(options, { name: 'ovnkeeper-sync', secrets });
  } catch (error) {
    const problem = describeError(error, secrets);
    if (isNeeded)
      throw new Error(`${problem}; to go on without a log, give --log-dir '' --log-file ''`, {
        cause: error,
      });
    process.stderr.write(`ovnkeeper-sync: warning: ${problem}\n`);
    return undefined;
  }
}

function mayWrite({ action, flags, addOnly }: CommandLine, { ovn }: Settings): boolean {
  if (flags.savePlan !== undefined) return false;
  return action.verb !== 'sync' || addOnly || ovn.neutron_sync_mode !== 'log';
}
