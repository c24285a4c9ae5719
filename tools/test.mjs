// Runs compiled tap files, prints a line for each and the failures in full, and ends with the totals.
// usage: test.mjs [--interop] [WORD...]   Only files whose path holds one of the words are run.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const TAP = 'node_modules/.bin/tap';
const interop = process.argv.includes('--interop');
const words = process.argv.slice(2).filter((word) => word !== '--interop');

/** Found through the sources, because the build leaves the output of deleted tests behind. */
function compiledTests(workspace, folder) {
  if (!existsSync(`${workspace}/${folder}`)) return [];
  return readdirSync(`${workspace}/${folder}`, { recursive: true })
    .filter((name) => /\.test\.tsx?$/.test(name))
    .map((name) => `${workspace}/dist/${folder}/${name.replace(/\.tsx?$/, '.js')}`);
}

const workspaces = ['packages', 'apps', 'tools'].flatMap((top) =>
  readdirSync(top).map((name) => `${top}/${name}`),
);
const all = interop
  ? compiledTests('tools/interop', 'src')
  : workspaces.flatMap((each) => compiledTests(each, 'test'));
const files = all.filter((file) => words.length === 0 || words.some((word) => file.includes(word)));
if (files.length === 0) {
  console.error(`No test file matches: ${words.join(' ')}`);
  process.exit(2);
}

// After an install, tap still has its TypeScript loader, which cannot load TypeScript 7.
const built = readFileSync('node_modules/@tapjs/test/test-built/dist/esm/index.js', 'utf8');
if (built.includes('@tapjs/typescript')) execFileSync(TAP, ['build'], { stdio: 'ignore' });

const limits = interop ? ['--jobs=1', '--timeout=3600'] : [];
const tap = spawn(TAP, ['-Rtap', ...limits, ...files], { stdio: ['ignore', 'pipe', 'inherit'] });
let totals = '';
let sinceLastFile = [];
createInterface(tap.stdout).on('line', (line) => {
  if (line.startsWith('# { total:')) totals = line;
  if (!/^\s+ok /.test(line)) sinceLastFile.push(line);
  if (!/^(not )?ok /.test(line)) return;
  console.log(line.startsWith('ok') ? line : sinceLastFile.join('\n'));
  sinceLastFile = [];
});
const [status] = await once(tap, 'close');
if (status !== 0) console.log(sinceLastFile.join('\n'));

const count = (key) => Number(new RegExp(`${key}: (\\d+)`).exec(totals)?.[1] ?? 0);
console.log(`${count('pass')} passed, ${count('fail')} failed, ${count('skip') + count('todo')} skipped`);
process.exitCode = status === 0 && (interop || count('pass') > 0) ? 0 : 1;
