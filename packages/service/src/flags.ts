import { checkFlags, ConfigError, listFlags, type Flag, type Options } from '@ovnkeeper/oslo-config';
import type { Command } from 'commander';

const usageExitCode = 2;

/**
 * Gives a program `--config-file`, `--config-dir` and a flag for every option, and makes bad flags exit 2.
 * Call it before adding subcommands. Once the program has parsed, the result gives `args` for `loadConfig`.
 * The help lists the flags of `[DEFAULT]`, and those in `listed`.
 */
export function addConfigFlags(
  program: Command,
  options: Options,
  listed: readonly string[] = [],
): () => string[] {
  const args: string[] = [];
  const collect = (flag: string): void => {
    program.on(`option:${flag.slice(2)}`, (value?: string) => {
      args.push(value === undefined ? flag : `${flag}=${value}`);
    });
  };

  program.option('--config-file <path>', 'read this file; may be repeated, and later files win');
  program.option('--config-dir <path>', "read this directory's *.conf files in name order; may be repeated");
  collect('--config-file');
  collect('--config-dir');

  const flags = listFlags(options);
  for (const flag of flags.filter((each) => !isShort(each))) {
    const option = options[flag.key];
    const isMain =
      listed.includes(flag.flag) ||
      (flag.key.startsWith('DEFAULT.') && flag.flag === `--${option?.flags?.[0]}`);
    const short = isMain ? flags.find((each) => each.key === flag.key && isShort(each)) : undefined;
    const usage = `${short ? `${short.flag}, ` : ''}${flag.flag}${flag.implies === undefined ? ' <value>' : ''}`;
    program.addOption(
      program.createOption(usage, option?.help).hideHelp(!isMain || option?.ignored === true),
    );
    collect(flag.flag);
  }

  program.addHelpText(
    'after',
    '\nAny option outside [DEFAULT] is also a flag: --<group>-<option> VALUE, or for a\n' +
      'boolean --<group>-<option> and --<group>-no<option>.',
  );
  program.configureOutput({ outputError: (text, write) => write(hideFlagValues(text)) });
  program.exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : usageExitCode));
  program.hook('preAction', () => {
    try {
      checkFlags(options, args);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      program.error(`error: ${error.message}`);
    }
  });
  return () => [...args];
}

function isShort({ flag }: Flag): boolean {
  return !flag.startsWith('--');
}

/** A misspelt flag may carry a password, and commander repeats it whole. */
function hideFlagValues(text: string): string {
  return text.replace(/(unknown option '[^=\n]*)=.*'/s, "$1'");
}
