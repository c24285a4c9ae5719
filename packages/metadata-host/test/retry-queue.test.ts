import { waitFor } from '@ovnkeeper/testbed';
import t from 'tap';
import { RetryQueue } from '../src/retry-queue.js';

await t.test('runs keys side by side up to its limit, and never one key twice at once', async (t) => {
  const started: string[] = [];
  const finish: (() => void)[] = [];
  const work = (key: string) => {
    started.push(key);
    return new Promise<void>((resolve) => finish.push(resolve));
  };
  const queue = new RetryQueue({ work, concurrency: 2, onFailure: () => t.fail('no work fails') });
  for (const key of ['a', 'a', 'a', 'b', 'c']) queue.add(key);
  t.strictSame(started, ['a', 'b']);
  await waitFor('the queue to drain', () => {
    finish.shift()?.();
    return !['a', 'b', 'c'].some((key) => queue.has(key));
  });
  t.strictSame(started, ['a', 'b', 'a', 'c']);
});

await t.test('pauses longer after each failure, but tries at once when asked', async (t) => {
  const pauses: number[] = [];
  const queue = new RetryQueue({
    concurrency: 1,
    work: () => (pauses.length < 7 ? Promise.reject(new Error('broken')) : Promise.resolve()),
    onFailure: (key, _error, retryInMs) => {
      pauses.push(retryInMs);
      queue.add(key);
    },
  });
  queue.add('a');
  await waitFor('the work to succeed', () => !queue.has('a'));
  t.strictSame(pauses, [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
  t.strictSame(queue.failing, []);
});
