// Runs compiled tap files, prints a line for each and the failures in full, and ends with the totals.
// usage: test.mjs [--interop | --workspace] [--coverage] [WORD...]
// Only files whose path holds one of the words are run. --workspace builds and tests the one in the current folder.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { runTapFile } from './lib/tap-file.mjs';
import { sourcesIn, workspacesIn } from './lib/workspaces.mjs';

const flag = { type: 'boolean' };
const { values: flags, positionals: words } = parseArgs({
  options: { interop: flag, workspace: flag, coverage: flag },
  allowPositionals: true,
});
const installed = (path) => fileURLToPath(new URL(`../node_modules/${path}`, import.meta.url));

const only = flags.workspace && process.cwd().split('/').slice(-2).join('/');
if (only) {
  process.chdir('../..');
  // All sources, since tests also run commands and the READMEs' examples.
  execFileSync(installed('.bin/tsc'), ['-b', '.', `${only}/test`], { stdio: 'inherit' });
}

// The commands under test must be as new as what tsc has written.
execFileSync(process.execPath, [fileURLToPath(new URL('bundle.mjs', import.meta.url))], { stdio: 'inherit' });

/** Found through the sources, because the build leaves the output of deleted tests behind. */
const compiledTests = (workspace, folder) =>
  sourcesIn(`${workspace}/${folder}`)
    .filter((name) => /\.test\.tsx?$/.test(name))
    .map((name) => `${workspace}/dist/${folder}/${name.replace(/\.tsx?$/, '.js')}`);

// The apps' files are the longest, so they start first.
const workspaces = only ? [only] : workspacesIn('apps', 'tools', 'packages').map(({ folder }) => folder);
const all = flags.interop
  ? compiledTests('tools/interop', 'src')
  : workspaces.flatMap((each) => compiledTests(each, 'test'));
const files = all.filter((file) => words.length === 0 || words.some((word) => file.includes(word)));
if (files.length === 0) {
  console.error(`No test file matches: ${words.join(' ')}`);
  process.exit(2);
}

// After an install, tap still has its TypeScript loader, which cannot load TypeScript 7.
if (readFileSync(installed('@tapjs/test/test-built/dist/esm/index.js'), 'utf8').includes('@tapjs/typescript'))
  execFileSync(installed('.bin/tap'), ['build'], { stdio: 'ignore' });

const coverage = flags.coverage && (await import('./lib/coverage.mjs'));
const options = {
  // nx forces colour, which would change what the commands under test print.
  env: { ...process.env, FORCE_COLOR: undefined, ...coverage?.startCoverage() },
  timeoutSeconds: flags.interop ? 7200 : 600,
  // A peer that cannot be set up is named in the reason.
  maySkip: flags.interop,
  // These tests give their figures in comments.
  showsComments: flags.interop,
};
const totals = { pass: 0, fail: 0, skip: 0 };

async function runFile(file) {
  const startedAt = performance.now();
  const result = await runTapFile(file, options);
  for (const key of Object.keys(totals)) totals[key] += result[key];
  for (const note of result.notes) console.log(note);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  console.log(`${result.fail === 0 ? 'ok' : 'not ok'} ${file} (${seconds} s)`);
}

// Tests spend part of their time waiting for servers, so there are more jobs than cores.
const jobs = flags.interop ? 1 : Math.min(availableParallelism() + 1, 8);
const queue = files.values();
await Promise.all(
  Array.from({ length: jobs }, async () => {
    for (const file of queue) await runFile(file);
  }),
);

const tested = (folder) =>
  !folder.startsWith('tools/') && files.some((file) => file.startsWith(`${folder}/`));
await coverage?.reportCoverage(workspaces.filter(tested));
console.log(`${totals.pass} passed, ${totals.fail} failed, ${totals.skip} skipped`);
process.exitCode = totals.fail === 0 && totals.pass > 0 ? 0 : 1;
