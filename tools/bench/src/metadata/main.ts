// What ovnkeeper-metadata-agent costs as the cloud grows. With the reference, Neutron's agent runs too.
import { output, referenceCommand } from '@ovnkeeper/testbed';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { mediansOf, repeated, runFlags } from '../medians.js';
import type { BurstFigures } from './burst.js';
import type { Contender } from './contender.js';
import type { ScaleFigures } from './scale.js';

const { values: flags } = parseArgs({
  options: {
    ...runFlags,
    bindings: { type: 'string', default: '1000,10000,50000' },
    /** Provisioned at the first size, where Neutron's agent does best. */
    networks: { type: 'string', default: '50' },
    burst: { type: 'string', default: '500' },
    /** At the last size, with HTTPS and the listener, this many rounds show where its memory settles. */
    rounds: { type: 'string', default: '6' },
    /** Another checkout, built, to compare with in place of Neutron's agent. */
    against: { type: 'string' },
    'no-upstream': { type: 'boolean', default: false },
  },
});
const withUpstream = referenceCommand !== undefined && !flags['no-upstream'];
const rival = flags.against ? resolve(flags.against) : withUpstream ? 'upstream' : undefined;
const sizes = flags.bindings.split(',');

console.log(`| | ovnkeeper | ${flags.against ?? 'Upstream'} | Ratio |\n|---|--:|--:|--:|`);
for (const [index, bindings] of sizes.entries()) {
  const print = await compare<ScaleFigures>(rival, 'scale', bindings, index === 0 ? flags.networks : '0');
  const size = `${Number(bindings).toLocaleString('en')} bindings`;
  print(`${size}: CPU ms a request`, 'requestCpuMs');
  print(`${size}: median ms a request`, 'requestMs');
  print(`${size}: resident MB after those requests`, 'megabytes');
  print(`${size}: CPU s from the start to the first answer`, 'startCpuSeconds');
  if (index === 0) print(`${size}: CPU s to provision ${flags.networks} networks`, 'provisionCpuSeconds');
}
if (Number(flags.rounds) > 0) {
  // Neutron's agent would need hours for these.
  const other = flags.against && rival;
  const print = await compare<ScaleFigures>(other, 'scale', sizes.at(-1) ?? '', '0', flags.rounds);
  print('With HTTPS: CPU ms a request', 'requestCpuMs');
  for (let round = 1; round <= Number(flags.rounds); round++)
    print(`With HTTPS: most resident MB in round ${round}`, `round${round}`);
}
const print = await compare<BurstFigures>(rival, 'burst', flags.burst);
print(`Failures among ${flags.burst} simultaneous requests through haproxy`, 'failures');

/** Each measurement is a process with an isolated network of its own, and all that it started ends with it. */
async function compare<Figures extends Record<keyof Figures, number>>(
  other: Contender | undefined,
  scenario: string,
  ...args: string[]
): Promise<(title: string, figure: keyof Figures) => void> {
  const script = fileURLToPath(new URL(`${scenario}.js`, import.meta.url));
  const measure = async (contender: Contender): Promise<Figures> =>
    JSON.parse(await output(process.execPath, [script, contender, ...args])) as Figures;
  const medians = async (contender: Contender): Promise<Figures> =>
    mediansOf(
      await repeated(flags[contender === 'upstream' ? 'upstream-runs' : 'runs'], () => measure(contender)),
    );
  const ours = await medians('ovnkeeper');
  const theirs = other ? await medians(other) : undefined;
  const round = (value: number | undefined): string =>
    value === undefined ? '' : String(+value.toPrecision(3));
  return (title, figure) => {
    const ratio =
      theirs?.[figure] !== undefined && ours[figure] > 0 ? theirs[figure] / ours[figure] : undefined;
    console.log(`| ${title} | ${round(ours[figure])} | ${round(theirs?.[figure])} | ${round(ratio)} |`);
  };
}
