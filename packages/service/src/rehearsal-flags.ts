import type { Command } from 'commander';

type Files = Partial<Record<'snapshot' | 'sqlFile' | 'nbFile' | 'sbFile', string | undefined>>;

/** Once the program has parsed, the result gives the files that were named, or undefined for a live cloud. @internal */
export function addRehearsalFlags(program: Command): () => Files | undefined {
  program
    .option('--snapshot <folder>', 'rehearse on a copy of this snapshot, and touch nothing live')
    .option('--sql-file <dump>', 'rehearse on this SQL dump; it needs the next two, or --snapshot')
    .option('--nb-file <file>', 'and this northbound database, or schema for an empty one')
    .option('--sb-file <file>', 'and this southbound database');
  return () => {
    const { snapshot, sqlFile, nbFile, sbFile } = program.opts<Files>();
    const files = { snapshot, sqlFile, nbFile, sbFile };
    // An empty name, as from a variable that is not set, must not mean the live cloud.
    return Object.values(files).some((file) => file !== undefined) ? files : undefined;
  };
}
