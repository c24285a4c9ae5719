// Runs compiled tap files, prints a line for each and the failures in full, and ends with the totals.
// usage: test.mjs [--interop] [WORD...]   Only files whose path holds one of the words are run.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';

// npm runs a workspace's script in its folder.
const workspace = process.argv.includes('--workspace') && process.cwd().split('/').slice(-2).join('/');
if (workspace) {
  process.chdir('../..');
  execFileSync('node_modules/.bin/tsc', ['-b', '.', `${workspace}/test`], { stdio: 'inherit' });
}

const TAP = 'node_modules/.bin/tap';
const interop = process.argv.includes('--interop');
const words = process.argv.slice(2).filter((word) => !word.startsWith('--'));

/** Found through the sources, because the build leaves the output of deleted tests behind. */
function compiledTests(workspace, folder) {
  if (!existsSync(`${workspace}/${folder}`)) return [];
  return readdirSync(`${workspace}/${folder}`, { recursive: true })
    .filter((name) => /\.test\.tsx?$/.test(name))
    .map((name) => `${workspace}/dist/${folder}/${name.replace(/\.tsx?$/, '.js')}`);
}

// The apps' files are the longest, so they start first.
const workspaces = ['apps', 'tools', 'packages'].flatMap((top) =>
  readdirSync(top).map((name) => `${top}/${name}`),
);
const all = interop
  ? compiledTests('tools/interop', 'src')
  : (workspace ? [workspace] : workspaces).flatMap((each) => compiledTests(each, 'test'));
const files = all.filter((file) => words.length === 0 || words.some((word) => file.includes(word)));
if (files.length === 0) {
  console.error(`No test file matches: ${words.join(' ')}`);
  process.exit(2);
}

// After an install, tap still has its TypeScript loader, which cannot load TypeScript 7.
const built = readFileSync('node_modules/@tapjs/test/test-built/dist/esm/index.js', 'utf8');
if (built.includes('@tapjs/typescript')) execFileSync(TAP, ['build'], { stdio: 'ignore' });

// tap's own runner loads its hooks into every Node process that a test starts, which slows the commands
// under test and breaks some inside namespaces. So each file runs as a plain program.
const timeout = interop ? 7200 : 600;
const totals = { pass: 0, fail: 0, skip: 0 };

async function runFile(file) {
  const startedAt = performance.now();
  const child = spawn(process.execPath, ['--enable-source-maps', file], {
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { TAP_TIMEOUT: String(timeout), ...process.env },
    timeout: (timeout + 30) * 1000,
    killSignal: 'SIGKILL',
  });
  const [stdout, stderr, [status]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);

  const summary = /^# \{ total: .*/m.exec(stdout)?.[0];
  const count = (key) => Number(new RegExp(`${key}: (\\d+)`).exec(summary ?? '')?.[1] ?? 0);
  const passed = status === 0 && summary !== undefined && count('fail') === 0;
  totals.pass += count('pass');
  totals.fail += passed ? 0 : Math.max(count('fail'), 1);
  totals.skip += count('skip') + count('todo');

  if (!passed) console.log(stdout.replace(/^\s*ok .*\n/gm, '') + stderr);
  console.log(
    `${passed ? 'ok' : 'not ok'} ${file} (${((performance.now() - startedAt) / 1000).toFixed(1)} s)`,
  );
}

// Tests spend part of their time waiting for servers, so there are more jobs than cores.
const jobs = interop ? 1 : Math.min(availableParallelism() + 1, 8);
const queue = files.values();
await Promise.all(
  Array.from({ length: jobs }, async () => {
    for (const file of queue) await runFile(file);
  }),
);

console.log(`${totals.pass} passed, ${totals.fail} failed, ${totals.skip} skipped`);
process.exitCode = totals.fail === 0 && (interop || totals.pass > 0) ? 0 : 1;
