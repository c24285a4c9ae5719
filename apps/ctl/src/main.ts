import { loadSettings, neutronOptions } from '@ovnkeeper/neutron';
import { secretsIn } from '@ovnkeeper/oslo-config';
import { addConfigFlags, createLogger, describeError } from '@ovnkeeper/service';
import { Command, Option } from 'commander';
import { addAgentCommands } from './agents.js';
import { addConfigCommand, type RunWithoutSettings } from './config.js';
import { addGatewayCommands } from './gateways/index.js';
import { terminalOutput, type Output } from './output.js';
import { addRingCommand } from './ring.js';
import { inSession, type Run } from './session.js';
import { addTopCommand } from './top/index.js';

const program = new Command('ovnkeeper')
  .description("The operator's view of a Neutron ML2/OVN cloud.")
  .version('0.1.0')
  .configureHelp({ showGlobalOptions: true })
  .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'));
const configArgs = addConfigFlags(program, neutronOptions);

// The first signal lets work stop at a safe point; a second one finds no handler and ends the process.
const interrupted = new AbortController();
for (const name of ['SIGINT', 'SIGTERM'])
  process.once(name, () => interrupted.abort(new Error('Interrupted.')));
const { signal } = interrupted;

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

let secrets: string[] = [];

const runWithoutSettings: RunWithoutSettings = async (work) => {
  const output = terminalOutput(program.opts<Pick<Output, 'format'>>().format, signal);
  try {
    const warn = (slip: string): void => output.note(`ovnkeeper: warning: ${slip}`);
    await work(output, { args: configArgs(), env: process.env, defaults: 'server', warn });
  } catch (error) {
    output.note(`ovnkeeper: ${describeError(error, secrets)}`);
    process.exitCode = 1;
  }
};

const run: Run = (work) =>
  runWithoutSettings(async (output, source) => {
    const settings = await loadSettings(source);
    secrets = secretsIn(neutronOptions, settings);
    // The files' logging options are the server's: this command must not write to its log.
    const debug = source.args.includes('--debug');
    const logger = await createLogger({ debug }, { name: 'ovnkeeper', secrets, level: 'error' });
    await inSession({ output, settings, logger, signal }, work);
  });

addAgentCommands(program, run);
addGatewayCommands(program, run);
addRingCommand(program, run);
addConfigCommand(program, runWithoutSettings);
addTopCommand(program, run);

await program.parseAsync();
