// Runs shellcheck on every shell script, and pyflakes on every Python file.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { extname } from 'node:path';

const files = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard'], {
  encoding: 'utf8',
})
  .split('\n')
  .filter((file) => existsSync(file) && !file.startsWith('fixtures/'));
const isShell = (file) =>
  extname(file) === '.sh' || (!extname(file) && /^#!.*sh\n/.test(readFileSync(file, 'utf8')));

// A file in a lib folder is checked as part of the script that sources it.
const scripts = files.filter((file) => isShell(file) && !file.includes('/lib/'));
for (const [command, ...args] of [
  ['shellcheck', '--external-sources', '--check-sourced', '--source-path=SCRIPTDIR', ...scripts],
  ['pyflakes3', ...files.filter((file) => extname(file) === '.py')],
]) {
  const { status, error } = spawnSync(command, args, { stdio: 'inherit' });
  if (error) console.error(`Debian's ${command} is needed: ${error.message}`);
  if (status !== 0) process.exitCode = 1;
}
