import { commandOptions } from '@ovnkeeper/extensions';
import { namesKind, neutronOptions, unitKeyParser, type Extension } from '@ovnkeeper/neutron';
import type { RehearsalFiles } from '@ovnkeeper/rehearsal';
import { addConfigFlags, addRehearsalFlags } from '@ovnkeeper/service';
import { Command, Option } from 'commander';

export interface Flags {
  format: 'text' | 'json';
  /** As typed. */
  only?: string[];
  summary?: boolean;
  quiet?: boolean;
  detailedExitcode?: boolean;
  savePlan?: string;
  journal?: string;
  allowMassDeletion?: boolean;
  force?: boolean;
  convert?: boolean;
  sync_plugin?: string;
  migration_plugin?: string;
}

export type Action = { verb: 'sync' } | { verb: 'apply' | 'undo'; file: string };

export interface CommandLine {
  action: Action;
  flags: Flags;
  /** The flags that set options, as the settings loader takes them. */
  configArgs: string[];
  /** Mode `add` is kept apart from the options, because Python rejects it in a file that both read. */
  addOnly: boolean;
  /** What to work on in place of the live cloud. */
  rehearsal: RehearsalFiles | undefined;
  /** Exits if `--only` names a kind that does not exist, which only the loaded extensions can tell. */
  checkUnits(extensions: readonly Extension[]): void;
}

const MODE = 'ovn.neutron_sync_mode';
const MODE_FLAG = '--ovn-neutron_sync_mode=';

const MODE_HELP =
  'log (only show), add (repair, but never delete), repair, or migrate (repair and convert from ML2/OVS)';

const EXIT_STATUS = `
Exit status: 0; 1 when it failed or a repair left something wrong; 2 for bad
flags; 3 for differences, with --detailed-exitcode.`;

/** Exits for `--help` and for bad flags. */
export function parseCommandLine(argv: readonly string[]): CommandLine {
  const program = new Command('ovnkeeper-sync')
    .description("Shows where OVN differs from Neutron's database, and repairs it.")
    .version('0.1.0')
    .configureHelp({ showGlobalOptions: true });
  const configArgs = addConfigFlags(program, {
    ...commandOptions,
    [MODE]: {
      ...neutronOptions[MODE],
      choices: [...neutronOptions[MODE].choices, 'add'],
    },
  });
  const modeFlag = program.options.find(({ long }) => `${long}=` === MODE_FLAG);
  if (modeFlag) modeFlag.hideHelp(false).description = MODE_HELP;
  program
    .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'))
    .option(
      '--only <unit>',
      'look at one resource, by its name, id or address, or as in router:<id>; may be repeated',
      (text, earlier: string[] | undefined) => [...(earlier ?? []), ...text.split(',')],
    )
    .option('--summary', 'count the differences by kind, instead of listing them')
    .option('--quiet', 'print nothing unless there is a difference or a problem')
    .option('--detailed-exitcode', 'exit 3 when differences were found')
    .option('--save-plan <file>', 'change nothing, and write the plan to a file for "apply"')
    .option('--journal <file>', 'record each batch before it is sent, for "undo"')
    .option('--allow-mass-deletion', 'go ahead with a plan that deletes much that Neutron has no record of')
    .option('--force', "overwrite rows that are newer than Neutron's, after restoring its database")
    .option('--convert', 'after an upgrade of Neutron, also replace the rows that are in an older form')
    .option('--sync_plugin <name>', 'run one half only: neutron_nb_sync or neutron_sb_sync')
    .option('--migration_plugin <name>', 'for mode migrate: neutron')
    .addHelpText('after', EXIT_STATUS);

  const filesToRehearse = addRehearsalFlags(program);

  let action: Action = { verb: 'sync' };
  program.action(() => {});
  program
    .command('apply <file>')
    .description('plan again, and do only what the saved plan holds too')
    .action((file: string) => void (action = { verb: 'apply', file }));
  program
    .command('undo <file>')
    .description('reverse a journal, skipping what has changed since')
    .action((file: string) => void (action = { verb: 'undo', file }));
  program.parse(argv);
  const flags = program.opts<Flags>();
  if (action.verb !== 'sync' && flags.savePlan !== undefined)
    program.error('error: --save-plan cannot be used with "apply" or "undo"');
  const rehearsal = filesToRehearse();
  // It would have the live database's origin, and so pass for a record of what was done there.
  if (rehearsal && flags.journal !== undefined) program.error('error: a rehearsal writes no --journal');

  const args = configArgs();
  const add = `${MODE_FLAG}add`;
  return {
    action,
    flags,
    rehearsal,
    configArgs: args.map((arg) => (arg === add ? `${MODE_FLAG}repair` : arg)),
    addOnly: args.findLast((arg) => arg.startsWith(MODE_FLAG)) === add,
    checkUnits(extensions) {
      const parse = unitKeyParser(extensions);
      for (const word of flags.only ?? []) {
        try {
          if (namesKind(word) || word.trim() === '') parse(word);
        } catch (error) {
          program.error(
            `error: option '--only <unit>' argument '${word}' is invalid. ${(error as Error).message}`,
          );
        }
      }
    },
  };
}
