import { loadNeutronConfig, type SettingsSource } from '@ovnkeeper/neutron';
import { askReadiness, terminalSafe } from '@ovnkeeper/service';
import type { Command } from 'commander';
import type { RunWithoutSettings } from './config.js';

export function addReadyCommand(program: Command, run: RunWithoutSettings): void {
  program
    .command('ready')
    .description('exit 0 if the server or metadata agent at --listen is ready, and 1 if not')
    .action(() =>
      run(async (output, source) => {
        const readiness = await askReadiness(await listenOf(source));
        const checks = Object.entries(readiness.checks);
        output.print(readiness, () =>
          checks.map(([name, reason]) => terminalSafe(`${name}: ${reason}`)).join('\n'),
        );
        // Not 3, as for other faults: to a container engine only 1 means unhealthy.
        if (!readiness.ready) throw new Error('not ready');
      }),
    );
}

/** A hypervisor lacks the server's default files, so they are read only if nothing else gives the address. */
async function listenOf(source: SettingsSource): Promise<string> {
  const { defaults: _defaults, ...named } = source;
  for (const from of [named, source]) {
    const listen = (await loadNeutronConfig(from)).get('ovnkeeper.listen');
    if (listen) return listen;
  }
  throw new Error('[ovnkeeper] listen is not set: give the --listen that the daemon was given');
}
