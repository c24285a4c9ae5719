// The workspaces below the current folder, and what their files import.
import { existsSync, readdirSync, readFileSync } from 'node:fs';

export const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/** `packages` are the libraries, `apps` the commands, and `tools` are not published. */
export function workspacesIn(...tops) {
  return tops
    .filter((top) => existsSync(top))
    .flatMap((top) =>
      readdirSync(top)
        .filter((name) => existsSync(`${top}/${name}/package.json`))
        .map((name) => {
          const folder = `${top}/${name}`;
          return { top, name, folder, manifest: readJson(`${folder}/package.json`) };
        }),
    );
}

/** The TypeScript files below a folder, relative to it. */
export function sourcesIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .sort();
}

/** Ends a check: prints its faults, and fails if there is any. */
export function report(faults) {
  for (const fault of faults) console.error(fault);
  process.exitCode = faults.length > 0 ? 1 : 0;
}
