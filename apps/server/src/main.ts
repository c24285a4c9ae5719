import { loadSettings, neutronOptions } from '@ovnkeeper/neutron';
import { secretsIn } from '@ovnkeeper/oslo-config';
import { addConfigFlags, createLogger, describeError, type Logger } from '@ovnkeeper/service';
import { Command } from 'commander';
import { parseRoles } from './choose-roles.js';
import { serve, type Flags } from './serve.js';

const NAME = 'ovnkeeper-server';

const program = new Command(NAME)
  .description("Does Neutron's work outside the REST API: OVN's events, maintenance, periodic jobs and RPC.")
  .option(
    '--role <roles>',
    'some of events,maintenance,periodic,rpc (default: all; rpc only if transport_url is set and rpc_workers is not 0)',
    parseRoles,
  )
  .option('--dry-run', 'log what would be done: write nothing, take no lock, join no ring, consume no queue');
const configArgs = addConfigFlags(program, neutronOptions);
await program.action(main).parseAsync();

async function main(flags: Flags): Promise<never> {
  let secrets: readonly string[] = [];
  let fileLogger: Logger | undefined;
  try {
    const settings = await loadSettings({ args: configArgs(), env: process.env, defaults: 'server' });
    secrets = secretsIn(neutronOptions, settings);
    const logger = await createLogger(settings.DEFAULT, { name: NAME, secrets });
    if (settings.DEFAULT.log_file || settings.DEFAULT.log_dir) fileLogger = logger;
    await serve(settings, flags, logger, stopSignal(logger));
  } catch (error) {
    fileLogger?.error({ error }, 'cannot go on');
    process.stderr.write(`${NAME}: ${describeError(error, secrets)}\n`);
    process.exit(1);
  }
  // A database that hangs must not keep a stopped server alive.
  process.exit(0);
}

function stopSignal(logger: Logger): AbortSignal {
  const stop = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stop.signal.aborted) {
      logger.warn({ signal }, 'told again to stop; ending at once');
      process.exit(1);
    }
    logger.info({ signal }, 'stopping');
    stop.abort();
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  // Log rotation sends this to Neutron's services, and by default it would end the process.
  process.on('SIGHUP', () => logger.info({}, 'ignoring SIGHUP: new settings need a restart'));
  return stop.signal;
}
