import { Sandbox } from '@ovnkeeper/testing';
import t from 'tap';
import { caseOf } from '../src/job.js';
import { supervise } from '../src/supervise.js';
import { faulty, kinds } from './faulty.js';

const job = {
  module: new URL('faulty.js', import.meta.url).href,
  name: 'faulty',
  seed: '1',
  cpuMs: 600_000,
  progressFile: Sandbox.for(t).freshPath('progress'),
};
const inputs = Array.from({ length: 100 }, (_, index) => caseOf(faulty, job, index).toString());

await t.test('each way of failing is a finding, and names its case', async (t) => {
  const seen: Record<string, string> = {};
  for (const kind of kinds) {
    const from = inputs.indexOf(kind);
    const { findings, accepted, refused } = await supervise(
      { ...job, from, to: from + 1 },
      { caseCpuMs: 500, heapMiB: 64 },
    );
    seen[kind] =
      findings.find(({ index }) => index === from)?.what ?? `${accepted} accepted, ${refused} refused`;
  }
  t.match(seen, {
    valid: '1 accepted, 0 refused',
    refuses: '0 accepted, 1 refused',
    slips: /^TypeError faulty.js/,
    wrapsASlip: /^RangeError/,
    spins: /^hang$/,
    neverSettles: /^hang$/,
    throwsLater: /^crash/,
    hoards: /allocat/,
  });
});
