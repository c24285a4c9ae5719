import { loadNeutronConfig, neutronOptions, type SettingsSource } from '@ovnkeeper/neutron';
import { describeOrigin, sampleConfig, type Entry } from '@ovnkeeper/oslo-config';
import { terminalSafe } from '@ovnkeeper/service';
import type { Command } from 'commander';
import type { Output } from './output.js';

/** This command needs no valid settings: it is how an operator finds out what is wrong with them. */
export type RunWithoutSettings = (
  work: (output: Output, source: SettingsSource) => Promise<void>,
) => Promise<void>;

interface ConfigOptions {
  readonly changed?: boolean;
  readonly sample?: boolean;
}

const sampleHeading = `# Every option that ovnkeeper-sync, ovnkeeper-server and ovnkeeper read, with
# its default. All but [ovnkeeper] are Neutron's own: point the commands at the
# files that Neutron uses. Made by "ovnkeeper config --sample".
`;

export function addConfigCommand(program: Command, run: RunWithoutSettings): void {
  program
    .command('config')
    .description('the settings in effect and where each came from, with secrets masked')
    .option('--changed', 'leave out the options that nothing sets')
    .option('--sample', 'print a commented file of every option in their place')
    .action(({ changed, sample }: ConfigOptions) =>
      run(async (output, source) => {
        if (sample) {
          const text = `${sampleHeading}\n${sampleConfig(neutronOptions)}`;
          return output.print({ sample: text }, () => text);
        }
        const config = await loadNeutronConfig(source);
        const entries = config.entries().filter(({ origin }) => !changed || origin.kind !== 'default');
        output.print({ files: config.files, options: entries.map(toJson) }, () =>
          toText(config.files, entries),
        );

        const errors = entries.flatMap(({ error }) => error?.message ?? []);
        if (errors.length > 0) throw new Error([...new Set(errors)].join('; '));
      }),
    );
}

function toJson({ group, name, text, origin, error }: Entry): object {
  return { group, name, value: text ?? null, origin, ...(error && { error: error.message }) };
}

const originColumn = 52;

function toText(files: readonly string[], entries: readonly Entry[]): string {
  const lines = files.map((file) => `# read ${file}`);
  for (const group of new Set(entries.map((entry) => entry.group))) {
    lines.push('', `[${group}]`);
    for (const { name, text, origin, error } of entries.filter((entry) => entry.group === group)) {
      const value = text ?? (error ? '<invalid>' : '<unset>');
      lines.push(`${`${name} = ${value}`.padEnd(originColumn)}  # ${describeOrigin(origin)}`);
    }
  }
  return lines.map(terminalSafe).join('\n');
}
