import { describeError } from '@ovnkeeper/service';
import { parseCommandLine } from './command-line.js';
import { runCommand } from './run.js';

// A reader that has seen enough, such as `head`, must not stop a repair halfway.
process.stdout.on('error', () => {});

const secrets: string[] = [];
try {
  process.exitCode = await runCommand(parseCommandLine(process.argv), secrets);
} catch (error) {
  process.stderr.write(`ovnkeeper-sync: ${describeError(error, secrets)}\n`);
  process.exitCode = 1;
}
