import { PassThrough } from 'node:stream';
import { runCommand, type Invocation } from '../src/program.js';

/** Runs `ovnkeeper` in this process, which spares the start of Node. With `typed`, it has a terminal. */
export async function ovnkeeper(args: string[], { typed = '', columns = 0 } = {}) {
  const written = { stdout: '', stderr: '' };
  const stream = () => Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY: typed !== '', columns });
  const [stdin, stdout, stderr] = [stream(), stream(), stream()];
  stdout.on('data', (text: string) => (written.stdout += text));
  stderr.on('data', (text: string) => {
    written.stderr += text;
    if (text.includes('[y/N]')) setImmediate(() => stdin.write(typed));
  });
  const { signal } = new AbortController();
  const status = await runCommand(args, { stdin, stdout, stderr, env: {}, signal } as unknown as Invocation);
  await new Promise(setImmediate);
  return { status, ...written };
}
