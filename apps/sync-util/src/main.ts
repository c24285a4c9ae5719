import { describeError, standardOutput } from '@ovnkeeper/service';
import { parseCommandLine } from './command-line.js';
import { runCommand } from './run.js';
import { tuneEngine } from './tune-engine.js';

// Neither a full disk nor a reader that has seen enough, such as `head`, may stop a repair halfway.
const output = standardOutput(process.stdout);
process.stderr.on('error', () => {});

tuneEngine();

const secrets: string[] = [];
try {
  process.exitCode = await runCommand(parseCommandLine(process.argv), output.stream, secrets);
  await output.finish();
} catch (error) {
  process.stderr.write(`ovnkeeper-sync: ${describeError(error, secrets)}\n`);
  process.exitCode = 1;
}
