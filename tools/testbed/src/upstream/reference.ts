import { randomInt } from 'node:crypto';
import { dirname, join } from 'node:path';
import { output, OvsdbAccess, type Sandbox } from '@ovnkeeper/testing';
import type { Overrides } from '../cloud/cloud.js';
import { referenceCommand, referenceRoot, rootOfSuite, withoutReference } from './peers.js';

export interface Reference {
  /** The command, and the variables that select this instance. */
  command: string;
  env: Record<string, string>;
  apiUrl: string;
  sqlUrl: string;
  nb: OvsdbAccess;
  sb: OvsdbAccess;
  configFiles: string[];
  configArgs: string[];
  logDirectory: string;
  /** Runs a verb, such as `up --maintenance`, `down api` or `dump DIR`. */
  run(...args: string[]): Promise<string>;
  /** Changes options, for the services that start afterwards. */
  configure(overrides: Overrides): Promise<string>;
  /** Runs one of the Python scripts that lie beside the command. */
  script(name: string, ...args: string[]): Promise<string>;
}

export interface ReferenceOptions {
  /** The folder of a recorded cloud; without it the cloud is empty. */
  load?: string;
  /** One of `olderSuites`. */
  suite?: string;
  switches?: string[];
  overrides?: Overrides;
}

/** Starts a private instance of upstream Neutron with its own databases. */
export async function startReference(sandbox: Sandbox, options: ReferenceOptions = {}): Promise<Reference> {
  const command = referenceCommand;
  if (!command) throw new Error(String(withoutReference));
  const env: Record<string, string> = {
    NEUTRON_REF_DIR: sandbox.freshPath('ref'),
    NEUTRON_REF_ROOT: options.suite ? rootOfSuite(options.suite) : referenceRoot,
    NEUTRON_REF_PORT_BASE: String(randomInt(10_000, 32_000)),
    PYTHONDONTWRITEBYTECODE: '1',
    // A MariaDB that starts deletes the temporary tables of any other that shares its folder.
    TMPDIR: sandbox.directory,
  };
  const run = (...args: string[]): Promise<string> => output(command, args, { env });
  sandbox.defer(() => run('down'));

  if (options.load) await run('load', options.load);
  await run('up', ...(options.switches ?? []), ...asSwitches(options.overrides ?? {}));
  for (const [, name = '', value = ''] of (await run('env')).matchAll(/^export (\w+)=(.*)$/gm))
    env[name] = value;

  const variable = (name: string): string => env[name] ?? '';
  const configFiles = [variable('NEUTRON_CONF'), variable('NEUTRON_ML2_CONF')];
  return {
    command,
    env,
    apiUrl: variable('NEUTRON_URL'),
    sqlUrl: variable('NEUTRON_SQL_URL'),
    nb: new OvsdbAccess(variable('OVN_NB_DB')),
    sb: new OvsdbAccess(variable('OVN_SB_DB')),
    configFiles,
    configArgs: configFiles.flatMap((file) => ['--config-file', file]),
    logDirectory: variable('NEUTRON_LOG_DIR'),
    run,
    configure: (overrides) => run('up', '--no-api', '--no-northd', ...asSwitches(overrides)),
    script: (name, ...args) => output('python3', [join(dirname(command), name), ...args], { env }),
  };
}

function asSwitches(overrides: Overrides): string[] {
  return Object.entries(overrides).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
}
