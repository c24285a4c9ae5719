import { secretsIn, type Options, type Values } from '@ovnkeeper/oslo-config';
import { createLogger, type Logger, type LogSettings } from './logger.js';
import { describeError } from './text.js';

export interface Daemon<O extends Options, Settings> {
  readonly name: string;
  /** The definitions, which say what is secret. */
  readonly options: O;
  /** What it passes to `warn` is logged once there is a log. */
  load(warn: (message: string) => void): Promise<Settings>;
  /** Works until the signal aborts, and then stops cleanly. */
  run(settings: Settings, logger: Logger, signal: AbortSignal): Promise<void>;
}

/**
 * The life of a daemon's process. SIGTERM or SIGINT asks it to stop, and a second one ends it at once.
 * SIGHUP, SIGUSR1 and SIGUSR2 do no harm. A failure is one line on standard error, and exit status 1.
 */
export async function runDaemon<O extends Options, Settings extends Values<O> & { DEFAULT: LogSettings }>(
  host: NodeJS.Process,
  daemon: Daemon<O, Settings>,
): Promise<never> {
  const { name } = daemon;
  let secrets: readonly string[] = [];
  let fileLogger: Logger | undefined;
  // A log reader that has gone away must not take the daemon with it.
  host.stderr.on('error', () => {});
  // Unheard, the first opens Node's debugger, which has no login, and the second ends the process.
  host.on('SIGUSR1', () => {}).on('SIGUSR2', () => {});
  try {
    const slips: string[] = [];
    const settings = await daemon.load((slip) => slips.push(slip));
    secrets = secretsIn(daemon.options, settings);
    const logger = await createLogger(settings.DEFAULT, { name, secrets, stderr: host.stderr });
    if (settings.DEFAULT.log_file || settings.DEFAULT.log_dir) fileLogger = logger;
    for (const slip of slips) logger.warn({ slip }, 'a config file may not say what was meant');
    await daemon.run(settings, logger, stopSignal(host, logger));
  } catch (error) {
    fileLogger?.error({ error }, 'cannot go on');
    host.stderr.write(`${name}: ${describeError(error, secrets)}\n`);
    return host.exit(1);
  }
  // A database that hangs must not keep a stopped daemon alive.
  return host.exit(0);
}

function stopSignal(host: NodeJS.Process, logger: Logger): AbortSignal {
  const stop = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stop.signal.aborted) {
      logger.warn({ signal }, 'told again to stop; ending at once');
      host.exit(1);
    }
    logger.info({ signal }, 'stopping');
    stop.abort();
  };
  host.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  // Log rotation sends this to Neutron's services, and by default it would end the process.
  host.on('SIGHUP', () => logger.info({}, 'ignoring SIGHUP: new settings need a restart'));
  return stop.signal;
}
