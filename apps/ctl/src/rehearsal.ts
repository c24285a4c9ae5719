import type { Command } from 'commander';
import type { Run } from './session.js';

/** The library is loaded only by those who use it. */
export const rehearsalLibrary = (): Promise<typeof import('@ovnkeeper/rehearsal')> =>
  import('@ovnkeeper/rehearsal');

export function addSnapshotCommand(program: Command, run: Run): void {
  program
    .command('snapshot <folder>')
    .description('save SQL, NB, SB and the settings in a new folder, without secrets, for --snapshot')
    .action((folder: string) =>
      run(async (session) => {
        const saved = await (await rehearsalLibrary()).saveSnapshot(folder, session);
        session.print(saved, () => `Saved the cloud as of ${saved.savedAt}.`);
      }),
    );
}

/** Throws for what makes sense only with a live cloud, lest it be taken for done. */
export function checkCanRehearse(command: Command): void {
  const { ping, dryRun } = command.opts<{ ping?: boolean; dryRun?: boolean }>();
  const name = command.name();
  if (['top', 'ready', 'delete'].includes(name))
    throw new Error(`"${name}" needs a live cloud, and cannot be rehearsed`);
  if (ping && command.getOptionValueSource('ping') === 'cli')
    throw new Error('nothing answers --ping in a rehearsal');
  if (!dryRun && command.options.some(({ long }) => long === '--dry-run'))
    throw new Error(`a rehearsal changes nothing; give --dry-run to see what "${name}" would do`);
}
