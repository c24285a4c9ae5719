import { loadAgentSettings, metadataAgentOptions } from '@ovnkeeper/metadata-host';
import { secretsIn } from '@ovnkeeper/oslo-config';
import { addConfigFlags, createLogger, describeError, type Logger } from '@ovnkeeper/service';
import { Command } from 'commander';
import { serve } from './serve.js';

const NAME = 'ovnkeeper-metadata-agent';

const program = new Command(NAME)
  .version('0.1.0')
  .description(
    "Serves Nova's metadata to this hypervisor's instances, in place of Neutron's OVN metadata agent.",
  );
const configArgs = addConfigFlags(program, metadataAgentOptions);
await program.action(main).parseAsync();

async function main(): Promise<never> {
  let secrets: readonly string[] = [];
  let fileLogger: Logger | undefined;
  try {
    const settings = await loadAgentSettings({ args: configArgs(), env: process.env });
    secrets = secretsIn(metadataAgentOptions, settings);
    const logger = await createLogger(settings.DEFAULT, { name: NAME, secrets });
    if (settings.DEFAULT.log_file || settings.DEFAULT.log_dir) fileLogger = logger;
    await serve(settings, logger, stopSignal(logger));
  } catch (error) {
    fileLogger?.error({ error }, 'Cannot go on');
    process.stderr.write(`${NAME}: ${describeError(error, secrets)}\n`);
    process.exit(1);
  }
  process.exit(0);
}

function stopSignal(logger: Logger): AbortSignal {
  const stop = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stop.signal.aborted) process.exit(1);
    logger.info({ signal }, 'Stopping');
    stop.abort();
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  process.on('SIGHUP', () => logger.info({}, 'Ignoring SIGHUP: new settings need a restart'));
  return stop.signal;
}
