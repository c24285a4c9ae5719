import { commandOptions, loadExtensions } from '@ovnkeeper/extensions';
import { loadNeutronConfig, type SettingsSource } from '@ovnkeeper/neutron';
import { describeOrigin, sampleConfig, type Config, type Entry, type Options } from '@ovnkeeper/oslo-config';
import type { Rehearsal } from '@ovnkeeper/rehearsal';
import { terminalSafe } from '@ovnkeeper/service';
import type { Command } from 'commander';
import type { Output } from './output.js';
import { findRelease, lookForRelease, releaseLines, type RunningRelease } from './running-release.js';
import type { Run, Session } from './session.js';

/** This command needs no valid settings: it is how an operator finds out what is wrong with them. */
export type RunWithoutSettings = (
  work: (output: Output, source: SettingsSource, rehearsal?: Rehearsal) => Promise<void>,
) => Promise<void>;

interface ConfigOptions {
  readonly changed?: boolean;
  readonly sample?: boolean;
  readonly release?: boolean;
  readonly offline?: boolean;
  readonly metadataAgent?: boolean;
}

type Loaded = Pick<Config<Options>, 'files' | 'entries'>;

/** The settings of one kind of host. */
interface Subject {
  readonly readers: string;
  readonly options: Options;
  load(source: SettingsSource): Promise<Loaded>;
}

export function addConfigCommand(program: Command, run: RunWithoutSettings, runConnected: Run): void {
  program
    .command('config')
    .description('the settings in effect and where each came from, with secrets masked')
    .option('--changed', 'leave out the options that nothing sets, and connect to nothing')
    .option('--metadata-agent', "the metadata agent's options, not the server's")
    .option('--offline', "connect to nothing, and so leave out Neutron's release")
    .option('--release', "only Neutron's release, the reason, and the settings that it reads otherwise")
    .option('--sample', 'print a commented file of every option')
    .action(({ changed = false, sample, release, offline, metadataAgent }: ConfigOptions) =>
      release
        ? runConnected(printRelease)
        : run(async (output, source) => {
            const subject = metadataAgent ? await agentSubject() : await serverSubject(source, sample);
            if (sample) return printSample(output, subject);
            const config = await subject.load(source);
            const connects =
              !offline && !changed && !metadataAgent && errorsIn(config.entries()).length === 0;
            printSettings(
              output,
              config,
              changed,
              connects ? await lookForRelease(source, subject.options) : undefined,
            );
          }),
    );
}

async function serverSubject(source: SettingsSource, isSample = false): Promise<Subject> {
  // A plain sample is the same on every host, and needs no file.
  const isPlain = isSample && source.args.length === 0;
  const { options } = isPlain ? { options: commandOptions } : await loadExtensions(source);
  return {
    readers: 'ovnkeeper-sync, ovnkeeper-server and ovnkeeper',
    options,
    load: (from) => loadNeutronConfig({ ...from, extensions: [{ options }] }),
  };
}

async function agentSubject(): Promise<Subject> {
  const { metadataAgentOptions, loadAgentConfig } = await import('@ovnkeeper/metadata-host');
  return { readers: 'ovnkeeper-metadata-agent', options: metadataAgentOptions, load: loadAgentConfig };
}

function printSample(output: Output, { readers, options }: Subject): void {
  const sample = `# Every option of ${readers}.
# All but [ovnkeeper] are Neutron's own, so its files can be used as they are.
# Made by "ovnkeeper config --sample".

${sampleConfig(options)}`;
  output.print({ sample }, () => sample);
}

async function printRelease(session: Session): Promise<void> {
  const found = await findRelease({
    settings: session.settings,
    db: await session.db(),
    nb: await session.nb(),
  });
  session.print(found, () => releaseLines(found).map(terminalSafe).join('\n'));
}

function errorsIn(entries: readonly Entry[]): string[] {
  return [...new Set(entries.flatMap(({ error }) => error?.message ?? []))];
}

/** `running` is a text where the release could not be read. */
function printSettings(
  output: Output,
  config: Loaded,
  changedOnly: boolean,
  running?: RunningRelease | string,
): void {
  const { files } = config;
  const entries = config.entries().filter(({ origin }) => !changedOnly || origin.kind !== 'default');
  const release =
    typeof running === 'string'
      ? { releaseError: running }
      : running && { release: running.release, releaseOptions: running.options };
  output.print({ files, ...release, options: entries.map(toJson) }, () => toText(files, entries, running));

  const errors = errorsIn(entries);
  if (errors.length > 0) throw new Error(errors.join('; '));
}

function toJson({ group, name, text, origin, error }: Entry): object {
  return { group, name, value: text ?? null, origin, ...(error && { error: error.message }) };
}

const originColumn = 52;

function toText(
  files: readonly string[],
  entries: readonly Entry[],
  running?: RunningRelease | string,
): string {
  const lines = files.map((file) => `# read ${file}`);
  if (typeof running === 'string') lines.push(`# Neutron's release is not known: ${running}`);
  else if (running) lines.push(...releaseLines(running).map((line) => `# ${line}`));
  if (entries.some(({ name }) => name === 'neutron_release'))
    lines.push("# The defaults below are the newest release's.");
  for (const group of new Set(entries.map((entry) => entry.group))) {
    lines.push('', `[${group}]`);
    for (const { name, text, origin, error } of entries.filter((entry) => entry.group === group)) {
      const value = text ?? (error ? '<invalid>' : '<unset>');
      lines.push(`${`${name} = ${value}`.padEnd(originColumn)}  # ${describeOrigin(origin)}`);
    }
  }
  return lines.map(terminalSafe).join('\n');
}
