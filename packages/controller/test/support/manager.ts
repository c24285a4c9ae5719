import { defaultSettings, loadSettings, type SettingsOverrides } from '@ovnkeeper/neutron';
import { waitFor, waitUntilIdle, type Sandbox } from '@ovnkeeper/testbed';
import { Manager, type Context, type Controller, type ManagerOptions, type Role } from '../../src/index.js';

export interface LogLine {
  level: string;
  message: string;
  // oxlint-disable-next-line typescript/no-explicit-any -- tests read any field
  fields: Record<string, any>;
}

export interface RunningManager {
  manager: Manager;
  context: Context;
  logs: LogLine[];
  /** A metric's value, summed over the samples that have these labels. */
  metric: (name: string, labels?: Record<string, string>) => number;
  /** Waits until every change made so far has been seen, and no work is queued, delayed or running. */
  idle: () => Promise<void>;
  stop: () => Promise<void>;
}

/** Runs controllers in this process until the sandbox ends. `TEST_LOG=1` prints their log. */
export async function startManager(
  sandbox: Sandbox,
  cloud: { configFiles: readonly string[] },
  controllers: Controller[] | Role,
  {
    overrides,
    ...options
  }: Pick<ManagerOptions, 'dryRun' | 'ringGroup'> & { overrides?: SettingsOverrides } = {},
): Promise<RunningManager> {
  const logs: LogLine[] = [];
  const at = (level: string) => (fields: object, message: string) => {
    logs.push({ level, message, fields });
    if (process.env.TEST_LOG) console.error(level, message, fields);
  };
  const logger = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  const settings = defaultSettings(overrides, await loadSettings(cloud.configFiles));
  const manager = new Manager({ settings, logger, ...options });
  manager.add(...(Array.isArray(controllers) ? controllers : controllers(settings)));

  const abort = new AbortController();
  const running = manager.run(abort.signal);
  const stop = () => {
    abort.abort();
    return running;
  };
  sandbox.defer(stop);
  const context = await manager.context().catch(async (error: unknown) => {
    await running;
    throw error;
  });
  await waitFor('the manager to join its ring', () => manager.checks().ring === undefined);

  const metric: RunningManager['metric'] = (name, labels = {}) => {
    const value = manager.metrics().find((each) => each.name === name)?.value;
    if (value === undefined) throw new Error(`there is no metric ${name}`);
    if (typeof value === 'number') return value;
    return value
      .filter((sample) => Object.entries(labels).every(([label, text]) => sample.labels[label] === text))
      .reduce((sum, sample) => sum + sample.value, 0);
  };
  return { manager, context, logs, metric, idle: () => waitUntilIdle(manager), stop };
}
