import { defaultSettings, loadSettings, type Settings, type SettingsOverrides } from '@ovnkeeper/neutron';
import { documentedUser, waitFor, waitUntilIdle, type MariaDb, type Sandbox } from '@ovnkeeper/testbed';
import {
  Manager,
  roles,
  type Context,
  type Controller,
  type ManagerOptions,
  type Role,
} from '../../src/index.js';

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

/** The controllers of one role get only the SQL grants that the manual gives it, and a dry run can only read. */
async function withLeastGrants(settings: Settings, controllers: Controller[], sql?: MariaDb, dryRun = false) {
  const isOf = (role: Role) =>
    controllers.every(({ name }) => role(settings).some((each) => each.name === name));
  const [role] = Object.entries(roles).find(([, each]) => isOf(each)) ?? [];
  if (!role || controllers.length === 0 || !sql || settings.database.connection !== sql.url) return settings;
  const connection = await documentedUser(sql, ...(dryRun ? [] : [role]));
  return defaultSettings({ database: { connection } }, settings);
}

/** Runs controllers in this process until the sandbox ends. `TEST_LOG=1` prints their log. */
export async function startManager(
  sandbox: Sandbox,
  cloud: { configFiles: readonly string[]; sql?: MariaDb },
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
  const configured = defaultSettings(overrides, await loadSettings(cloud.configFiles));
  const chosen = Array.isArray(controllers) ? controllers : controllers(configured);
  const settings = await withLeastGrants(configured, chosen, cloud.sql, options.dryRun);
  const manager = new Manager({ settings, logger, ...options });
  manager.add(...chosen);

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
