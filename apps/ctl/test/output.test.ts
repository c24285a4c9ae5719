import { readFile } from 'node:fs/promises';
import { PassThrough } from 'node:stream';
import { bin, run, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { terminalOutput, type Terminal } from '../src/output.js';

const file = Sandbox.for(t).freshPath('output');
const sample = (script: string) =>
  run('bash', [
    '-o',
    'pipefail',
    '-c',
    script.replaceAll('COMMAND', '"$0" "$1" config --sample'),
    process.execPath,
    bin('ovnkeeper'),
    file,
  ]);

await t.test('output that cannot be written is a failure, told in one line', async (t) => {
  t.match(await sample('COMMAND >/dev/full'), {
    status: 1,
    stderr: /^ovnkeeper: cannot write the output: ENOSPC[^\n]*\n$/,
  });
  t.match(await sample('ulimit -f 1; COMMAND >"$2"'), {
    status: 1,
    stderr: /^ovnkeeper: cannot write the output: EFBIG[^\n]*\n$/,
  });
});

await t.test('a file gets it all, and a reader may leave early', async (t) => {
  t.match(await sample('COMMAND >"$2" && COMMAND | true'), { status: 0, stderr: /^$/ });
  t.match(await readFile(file, 'utf8'), '[ovnkeeper]');
});

await t.test('JSON has no raw control or direction mark, and parses to the same text', async (t) => {
  const stdout = new PassThrough({ encoding: 'utf8' });
  const value = { 'key\u202e': ['\u009b2J\u007f\u2028\u2066\n'] };
  terminalOutput({ stdout } as unknown as Terminal, 'json', new AbortController().signal).print(
    value,
    String,
  );
  const text = stdout.read() as string;
  t.match(text, /^[\n -~]+$/);
  t.strictSame(JSON.parse(text), value);
});
