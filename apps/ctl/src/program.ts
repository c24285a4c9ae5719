import { commandOptions, loadExtendedSettings } from '@ovnkeeper/extensions';
import { secretsIn } from '@ovnkeeper/oslo-config';
import { addConfigFlags, addRehearsalFlags, createLogger, describeError } from '@ovnkeeper/service';
import { Command, CommanderError, Option } from 'commander';
import { addAgentCommands } from './agents.js';
import { addConfigCommand, type RunWithoutSettings } from './config.js';
import { addCheckCommand } from './diagnosis/check.js';
import { addExplainCommand } from './diagnosis/explain.js';
import { addTraceCommand } from './diagnosis/trace.js';
import { addGatewayCommands } from './gateways/index.js';
import { terminalOutput, type Output, type Terminal } from './output.js';
import { addReadyCommand } from './ready.js';
import { addSnapshotCommand, checkCanRehearse, rehearsalLibrary } from './rehearsal.js';
import { addRingCommand } from './ring.js';
import { inSession, type Run } from './session.js';
import { addTopCommand } from './top/index.js';

export interface Invocation extends Terminal {
  readonly env: NodeJS.ProcessEnv;
  /** Lets work stop at a safe point. */
  readonly signal: AbortSignal;
  /** Hears which command is about to run. */
  readonly onCommand?: (name: string) => void;
}

const FAILED = 1;
const BAD_FLAGS = 2;
const FAULT_FOUND = 3;

/** Runs one command line, and gives its exit status. */
export async function runCommand(args: readonly string[], invocation: Invocation): Promise<number> {
  const { stdout, stderr, env, signal } = invocation;
  const program = new Command('ovnkeeper')
    .description("The operator's view of a Neutron ML2/OVN cloud.")
    .version('0.1.0')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (text) => stdout.write(text), writeErr: (text) => stderr.write(text) })
    .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'));
  const configArgs = addConfigFlags(program, commandOptions);
  const filesToRehearse = addRehearsalFlags(program);
  program.exitOverride();

  let job = '';
  program.hook('preAction', (_program, command) => {
    invocation.onCommand?.(command.name());
    if (filesToRehearse()) checkCanRehearse(command);
    job = [command.parent === program ? '' : command.parent?.name(), command.name(), ...command.args]
      .join(' ')
      .trim();
  });

  let status = 0;
  const foundFault = (): void => void (status = FAULT_FOUND);
  let secrets: string[] = [];
  const runWithoutSettings: RunWithoutSettings = async (work) => {
    const output = terminalOutput(invocation, program.opts<Pick<Output, 'format'>>().format, signal);
    const warn = (slip: string): void => output.note(`ovnkeeper: warning: ${slip}`);
    const source = { args: configArgs(), env, defaults: 'server', warn } as const;
    const files = filesToRehearse();
    await using rehearsal = files && (await (await rehearsalLibrary()).Rehearsal.open(files));
    await work(output, rehearsal?.source(source) ?? source, rehearsal);
  };
  const run: Run = (work) =>
    runWithoutSettings(async (output, source, rehearsal) => {
      const { settings: given, extensions, options } = await loadExtendedSettings(source);
      secrets = secretsIn(options, given);
      const settings = rehearsal ? await rehearsal.start(given, signal) : given;
      for (const note of rehearsal?.notes(settings) ?? []) output.note(note);
      // The files' logging options are the server's: this command must not write to its log.
      const debug = source.args.includes('--debug');
      const logger = await createLogger({ debug }, { name: 'ovnkeeper', secrets, level: 'error' });
      await inSession(
        { output, settings, source, extensions, logger, signal, secrets, job, foundFault },
        work,
      );
    });

  addCheckCommand(program, run);
  addExplainCommand(program, run);
  addTraceCommand(program, run);
  addAgentCommands(program, run);
  addGatewayCommands(program, run);
  addRingCommand(program, run);
  addConfigCommand(program, runWithoutSettings, run);
  addSnapshotCommand(program, run);
  addTopCommand(program, run);
  addReadyCommand(program, runWithoutSettings);

  try {
    await program.parseAsync(args, { from: 'user' });
    return status;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_FLAGS;
    stderr.write(`ovnkeeper: ${describeError(error, secrets)}\n`);
    return FAILED;
  }
}
