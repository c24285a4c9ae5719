import { WorkQueue } from '@ovnkeeper/work-queue';
import t from 'tap';
import { HeadStart } from '../src/head-start.js';

await t.test('a head start holds keys back, and remembers which were live', async (t) => {
  const queue = new WorkQueue();
  const headStart = new HeadStart(queue, 3_600_000);
  headStart.hold('swept', true);
  headStart.hold('changed', false);
  headStart.hold('changed', true);
  t.equal(queue.stats.queued, 0);
  headStart.releaseAll();

  const batches: string[][] = [];
  const stop = new AbortController();
  await queue.run(async (keys) => {
    if (batches.push([...keys]) === 2) stop.abort();
  }, stop.signal);
  t.same(batches, [['changed'], ['swept']]);
});
