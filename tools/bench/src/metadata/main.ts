// What ovnkeeper-metadata-agent costs as the cloud grows. With the reference, Neutron's agent runs too.
import { output, referenceCommand } from '@ovnkeeper/testbed';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import type { BurstFigures } from './burst.js';
import type { Contender } from './contender.js';
import type { ScaleFigures } from './scale.js';

const { values: flags } = parseArgs({
  options: {
    bindings: { type: 'string', default: '1000,10000,50000' },
    /** Provisioned at the first size, where Neutron's agent does best. */
    networks: { type: 'string', default: '50' },
    burst: { type: 'string', default: '500' },
    'no-upstream': { type: 'boolean', default: false },
  },
});
const withUpstream = referenceCommand !== undefined && !flags['no-upstream'];

console.log('| | ovnkeeper | Upstream | Ratio |\n|---|--:|--:|--:|');
for (const [index, bindings] of flags.bindings.split(',').entries()) {
  const print = await compare<ScaleFigures>('scale', bindings, index === 0 ? flags.networks : '0');
  const size = `${Number(bindings).toLocaleString('en')} bindings`;
  print(`${size}: CPU ms a request`, 'requestCpuMs');
  print(`${size}: resident MB after those requests`, 'megabytes');
  print(`${size}: CPU s from the start to the first answer`, 'startCpuSeconds');
  if (index === 0) print(`${size}: CPU s to provision ${flags.networks} networks`, 'provisionCpuSeconds');
}
const print = await compare<BurstFigures>('burst', flags.burst);
print(`Failures among ${flags.burst} simultaneous requests through haproxy`, 'failures');

/** Each measurement is a process with an isolated network of its own, and all that it started ends with it. */
async function compare<Figures extends Record<keyof Figures, number>>(
  scenario: string,
  ...args: string[]
): Promise<(title: string, figure: keyof Figures) => void> {
  const script = fileURLToPath(new URL(`${scenario}.js`, import.meta.url));
  const measure = async (contender: Contender): Promise<Figures> =>
    JSON.parse(await output(process.execPath, [script, contender, ...args])) as Figures;
  const ours = await measure('ovnkeeper');
  const theirs = withUpstream ? await measure('upstream') : undefined;
  const round = (value: number | undefined): string =>
    value === undefined ? '' : String(+value.toPrecision(3));
  return (title, figure) => {
    const ratio = theirs && ours[figure] > 0 ? theirs[figure] / ours[figure] : undefined;
    console.log(`| ${title} | ${round(ours[figure])} | ${round(theirs?.[figure])} | ${round(ratio)} |`);
  };
}
