import { isolate, Sandbox } from '@ovnkeeper/testbed';
import { Command, InvalidArgumentError, Option } from 'commander';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { soak, type SoakOptions } from './soak.js';

const MOST_MINUTES = 1440;

function parseMinutes(text: string): number {
  const minutes = Number(text);
  if (minutes >= 1 && minutes <= MOST_MINUTES) return minutes;
  throw new InvalidArgumentError(`Give a number from 1 to ${MOST_MINUTES}.`);
}

const flags = new Command('npm run soak --')
  .description('Runs three servers and a metadata agent under change and faults. It takes root.')
  .option('--minutes <n>', 'the time under change and faults', parseMinutes, 30)
  .option('--seed <text>', 'chooses the changes and the faults', '1')
  .addOption(
    new Option('--source <source>', "what changes the cloud: SQL writes, or upstream's API")
      .choices(['sql', 'api'])
      .default('sql'),
  )
  .option('--logs <folder>', 'where logs and samples stay (default: a new temporary folder)')
  .parse()
  .opts<Omit<SoakOptions, 'logs'> & { logs?: string }>();

const obstacle = isolate();
if (obstacle) {
  console.error(obstacle);
  process.exit(1);
}

const logs = flags.logs ?? mkdtempSync(join(tmpdir(), 'ovnkeeper-soak-'));
mkdirSync(logs, { recursive: true });
const sandbox = new Sandbox();
try {
  process.exitCode = (await soak(sandbox, { ...flags, logs }, console.log)) ? 0 : 1;
} finally {
  await sandbox.stop();
}
