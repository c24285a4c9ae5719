import fc from 'fast-check';
import t from 'tap';
import type { AgentReport } from '@ovnkeeper/neutron';
import { ReportBatcher } from '../../src/roles/rpc/reports/report-batcher.js';

const reportOf = (host: string): AgentReport => ({
  agent_type: 't',
  host,
  binary: '',
  topic: '',
  configurations: {},
});
const alive = { status: 'fulfilled', value: { status: 'alive', previous: undefined } } as const;

await t.test('reports share a batch, and an urgent one takes those before it along', async (t) => {
  const batches: string[] = [];
  const batcher = new ReportBatcher(async (reports) => {
    batches.push(reports.map(({ host }) => host).join(''));
    return reports.map(() => alive);
  });
  await Promise.all([batcher.add(reportOf('a'), false), batcher.add(reportOf('b'), true)]);
  await Promise.all([batcher.add(reportOf('c'), false), batcher.add(reportOf('d'), false)]);
  t.strictSame(batches, ['ab', 'cd']);
});

await t.test('each report is written once, in order, and hears its own outcome', async (t) => {
  const step = fc.record({ urgent: fc.boolean(), bad: fc.boolean(), yields: fc.boolean() });
  const property = fc.asyncProperty(fc.array(step), async (steps) => {
    const written: number[] = [];
    const batcher = new ReportBatcher(async (reports) => {
      await new Promise(setImmediate);
      written.push(...reports.map(({ host }) => Number(host)));
      return reports.map(({ host }) =>
        steps[Number(host)]?.bad ? { status: 'rejected', reason: host } : alive,
      );
    });
    const failed: Promise<boolean>[] = [];
    for (const [index, { urgent, yields }] of steps.entries()) {
      failed.push(
        batcher.add(reportOf(String(index)), urgent).then(
          () => false,
          () => true,
        ),
      );
      if (yields) await new Promise(setImmediate);
    }
    await batcher.flush();
    const inOrder = written.join() === [...steps.keys()].join();
    return inOrder && (await Promise.all(failed)).every((didFail, index) => didFail === steps[index]?.bad);
  });
  await t.resolves(fc.assert(property, { seed: 1 }));
});

await t.test('a batch that fails as a whole does not stop the next', async (t) => {
  let down = true;
  const batcher = new ReportBatcher(() =>
    down ? Promise.reject(new Error('down')) : Promise.resolve([alive]),
  );
  await t.rejects(batcher.add(reportOf('a'), true), /down/);
  down = false;
  t.match(await batcher.add(reportOf('a'), true), { status: 'alive' });
});
