// Runs the benchmarks named on the command line, or all of them. Each is a folder with a main.ts.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const here = fileURLToPath(new URL('.', import.meta.url));
const known = readdirSync(here).filter((name) => existsSync(`${here}${name}/main.js`));
const [chosen, ...flags] = process.argv.slice(2);

if (chosen !== undefined && !known.includes(chosen)) {
  console.error(`usage: npm run bench -- [${known.join('|')}] [FLAGS]`);
  process.exitCode = 2;
} else {
  for (const name of chosen === undefined ? known : [chosen]) {
    console.log(`\n# ${name}`);
    const { status } = spawnSync(process.execPath, [`${here}${name}/main.js`, ...flags], {
      stdio: 'inherit',
    });
    if (status !== 0) process.exitCode = 1;
  }
}
