// Turns flags and settings into a request, refusing what upstream's utility refuses.
import { externalId, type Settings, type SyncMode, type SyncRequest } from '@ovnkeeper/neutron';
import { readSavedPlan } from '@ovnkeeper/revision-sync';
import type { CommandLine } from './command-line.js';

const SIDE_OF_PLUGIN = new Map<string, SyncRequest['side']>([
  ['neutron_nb_sync', 'northbound'],
  ['neutron_sb_sync', 'southbound'],
]);

export async function requestOf(commandLine: CommandLine, settings: Settings): Promise<SyncRequest> {
  const { action, flags } = commandLine;
  const { sync_plugin: plugin, migration_plugin: migration } = flags;
  if (plugin !== undefined && !SIDE_OF_PLUGIN.has(plugin)) {
    throw new Error(
      `sync plugin "${plugin}" is not supported; only ${[...SIDE_OF_PLUGIN.keys()].join(' and ')} are`,
    );
  }
  if (migration !== undefined && migration !== 'neutron') {
    throw new Error(`migration plugin "${migration}" is not supported; only neutron is`);
  }

  const request = { side: SIDE_OF_PLUGIN.get(plugin ?? ''), force: flags.force };
  if (action.verb !== 'apply') return { ...request, mode: modeOf(commandLine, settings) };
  const savedPlan = await readSavedPlan(action.file, externalId.revision);
  const mode = settings.ovn.neutron_sync_mode === 'migrate' ? 'migrate' : 'repair';
  return { ...request, savedPlan, mode: commandLine.addOnly ? 'add' : mode };
}

function modeOf({ addOnly }: CommandLine, { ovn }: Settings): SyncMode {
  if (ovn.neutron_sync_mode === 'off') {
    throw new Error('the sync mode is "off": give --ovn-neutron_sync_mode log, add, repair or migrate');
  }
  return addOnly ? 'add' : ovn.neutron_sync_mode;
}
