import { Argument, Command, InvalidArgumentError } from 'commander';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { caseOf, loadTarget } from './job.js';
import { supervise, type Limits } from './supervise.js';

const LIMITS: Limits = { caseCpuMs: 2000, heapMiB: 256 };
const MOST_SHOWN = 20;

/** Each target is an export of one file in `targets/`. */
const FILES: Record<string, string> = {
  stream: 'ovsdb',
  schema: 'ovsdb',
  config: 'config',
  url: 'config',
  plan: 'stored',
  journal: 'stored',
  rpc: 'rpc',
};

function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

const command = new Command('npm run fuzz --')
  .description('Feeds mutated input to the parsers. It fails on a crash, a hang or an unclear error.')
  .addArgument(new Argument('[targets...]', 'the parsers (default: all)').choices(Object.keys(FILES)))
  .option('--seconds <n>', 'the CPU time for each target', wholeNumber, 50)
  .option('--seed <text>', 'chooses the mutations', '1')
  .option('--case <n>', 'run only this case', wholeNumber)
  .parse();
const { seconds, seed, case: only } = command.opts<{ seconds: number; seed: string; case?: number }>();

const folder = mkdtempSync(join(tmpdir(), 'ovnkeeper-fuzz-'));
for (const name of command.args.length > 0 ? command.args : Object.keys(FILES)) {
  const job = {
    module: new URL(`targets/${FILES[name]}.js`, import.meta.url).href,
    name,
    seed,
    from: only ?? 0,
    to: only === undefined ? Number.MAX_SAFE_INTEGER : only + 1,
    cpuMs: seconds * 1000,
    progressFile: join(folder, 'progress'),
  };
  const { accepted, refused, findings, cpuMs } = await supervise(job, LIMITS);
  const cases = accepted + refused + findings.length;
  console.log(
    `${name}: ${cases} cases in ${Math.round(cpuMs / 1000)} CPU s: ${accepted} accepted, ${refused} refused, ${findings.length} failed`,
  );
  if (cases === 0 || findings.length > 0) process.exitCode = 1;

  // One of each kind: messages differ in the input that they quote.
  const kinds = new Map(findings.toReversed().map((finding) => [finding.what.split(': ')[0], finding]));
  for (const { index, what } of [...kinds.values()].slice(0, MOST_SHOWN)) {
    const file = join(folder, `${name}-${index}`);
    writeFileSync(file, caseOf(await loadTarget(job), job, index));
    console.log(`  --case ${index}: ${JSON.stringify(what)} (${file})`);
  }
}
if (!process.exitCode) rmSync(folder, { recursive: true });
