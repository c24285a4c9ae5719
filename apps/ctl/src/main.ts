import { runCommand } from './program.js';

// The first signal lets work stop at a safe point; a second one finds no handler and ends the process.
const interrupted = new AbortController();
for (const name of ['SIGINT', 'SIGTERM'])
  process.once(name, () => interrupted.abort(new Error('Interrupted.')));

const { argv, stdin, stdout, stderr, env } = process;
// A reader such as `head` may leave early.
stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await runCommand(argv.slice(2), {
  stdin,
  stdout,
  stderr,
  env,
  signal: interrupted.signal,
});
