import { defaultSettings, type Settings } from '@ovnkeeper/neutron';
import type { Rehearsal } from '@ovnkeeper/rehearsal';
import { terminalSafe } from '@ovnkeeper/service';

/** Starts the private servers, tells the user so, and gives the settings that name them. */
export async function startRehearsal(
  rehearsal: Rehearsal,
  given: Settings,
  writes: boolean,
): Promise<Settings> {
  const settings = await rehearsal.start(given);
  const notes = [
    ...rehearsal.notes(settings),
    ...(writes ? ['Only the copies are changed, and they are thrown away.'] : []),
  ];
  for (const note of notes) process.stderr.write(`ovnkeeper-sync: ${terminalSafe(note)}\n`);
  // No API writes to a copy, so a repair has nothing to wait for.
  return writes ? defaultSettings({ ovnkeeper: { grace_period: 0 } }, settings) : settings;
}
