import { setFlagsFromString } from 'node:v8';
import { describeError } from '@ovnkeeper/service';
import { parseCommandLine } from './command-line.js';
import { runCommand } from './run.js';

// A reader that has seen enough, such as `head`, must not stop a repair halfway.
process.stdout.on('error', () => {});

// A run is over in seconds. Inlining costs the optimizer more than it has gained by then.
setFlagsFromString('--no-turbo-inlining');

const secrets: string[] = [];
try {
  process.exitCode = await runCommand(parseCommandLine(process.argv), secrets);
} catch (error) {
  process.stderr.write(`ovnkeeper-sync: ${describeError(error, secrets)}\n`);
  process.exitCode = 1;
}
