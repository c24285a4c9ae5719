// The workspaces below the current folder, and what their files import.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';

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

/** The names of our libraries that a workspace needs, also through others. */
export function librariesOf(folder) {
  const names = Object.keys(readJson(`${folder}/package.json`).dependencies ?? {});
  const ours = names.filter((name) => name.startsWith('@ovnkeeper/'));
  return [...new Set(ours.flatMap((name) => [name, ...librariesOf(name.replace('@ovnkeeper', 'packages'))]))];
}

/** The TypeScript files below a folder, relative to it. */
export function sourcesIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.tsx?$/.test(name))
    .sort();
}

/** Ends a check: prints its faults, and fails if there is any. */
export function report(faults) {
  for (const fault of faults) console.error(fault);
  process.exitCode = faults.length > 0 ? 1 : 0;
}

/** tsc leaves the output of a deleted source behind. It must be neither shipped nor counted. */
export function removeStaleOutput(folder) {
  const stemOf = (name) => name.replace(/(\.d)?\.(tsx?|js)(\.map)?$/, '');
  const stems = new Set(sourcesIn(`${folder}/src`).map(stemOf));
  for (const name of readdirSync(`${folder}/dist/src`, { recursive: true, encoding: 'utf8' })) {
    if (stemOf(name) !== name && !stems.has(stemOf(name))) rmSync(`${folder}/dist/src/${name}`);
  }
}
