import { setFlagsFromString } from 'node:v8';
import { describeError, standardOutput } from '@ovnkeeper/service';
import { runCommand } from './program.js';

// The first signal lets work stop at a safe point; a second one finds no handler and ends the process.
const interrupted = new AbortController();
for (const name of ['SIGINT', 'SIGTERM'])
  process.once(name, () => interrupted.abort(new Error('Interrupted.')));

const { argv, stdin, env } = process;
const output = standardOutput(process.stdout);
const stderr = standardOutput(process.stderr).stream;

process.exitCode = await runCommand(argv.slice(2), {
  stdin,
  stdout: output.stream,
  stderr,
  env,
  signal: interrupted.signal,
  onCommand(name) {
    // These end before V8's optimizer has paid for itself.
    if (name === 'explain' || name === 'trace') setFlagsFromString('--no-turbofan');
  },
});
await output.finish().catch((error: unknown) => {
  stderr.write(`ovnkeeper: ${describeError(error)}\n`);
  process.exitCode = 1;
});
