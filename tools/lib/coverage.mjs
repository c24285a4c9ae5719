// Coverage of the TypeScript sources. Node writes it, for every process that inherits the variable.
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { Report } from 'c8';
import { removeStaleOutput } from './workspaces.mjs';

const FOLDER = 'coverage';
const RAW = resolve(FOLDER, 'raw');

/** Returns the variables to run the tests with. */
export function startCoverage() {
  rmSync(FOLDER, { recursive: true, force: true });
  return { NODE_V8_COVERAGE: RAW };
}

/** A file that no test loads is listed too. */
export async function reportCoverage(folders) {
  for (const folder of folders) removeStaleOutput(folder);
  const src = folders.map((folder) => resolve(folder, 'dist/src'));
  const report = Report({
    all: true,
    src,
    include: [...folders.map((folder) => `${folder}/dist/src/**/*.js`), 'apps/*/dist/bundle/*js'],
    exclude: [],
    omitRelative: true,
    mergeAsync: true,
    tempDirectory: RAW,
    reportsDirectory: FOLDER,
    reporter: ['text', 'html', 'json-summary'],
    reporterOptions: { text: { skipFull: true, maxCols: 140 } },
  });
  // A command's bundle also holds other workspaces, and npm's packages.
  const map = await report.getCoverageMapFromAllCoverageFiles();
  map.filter(
    (file) => folders.some((folder) => file.startsWith(`${resolve(folder)}/`)) && !file.includes('/bundle/'),
  );
  await report.run();
  rmSync(RAW, { recursive: true });
  console.log(`Line by line: ${FOLDER}/index.html`);
}
