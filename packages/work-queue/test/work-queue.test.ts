import { waitFor } from '@ovnkeeper/testing';
import fc from 'fast-check';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { backoffMs, endsWithin, TerminalError, Wakeup, WorkQueue, type Again } from '../src/index.js';

/** Runs the queue, recording its batches, until `done` holds. */
async function drive(
  queue: WorkQueue,
  done: (batches: string[][]) => boolean,
  handler: (keys: readonly string[], signal: AbortSignal) => void | Again | Promise<void | Again> = () => {},
) {
  const batches: string[][] = [];
  const stop = new AbortController();
  const running = queue.run(async (keys, signal) => {
    batches.push([...keys]);
    return handler(keys, signal);
  }, stop.signal);
  await waitFor('the queue to be done', () => done(batches)).finally(() => stop.abort());
  await running;
  return batches;
}

const isEmpty = ({ stats }: WorkQueue) => stats.queued + stats.running + stats.delayed === 0;

await t.test('merges keys, and keeps to the batch size', async (t) => {
  const queue = new WorkQueue({ batchSize: 2 });
  for (const key of ['a', 'b', 'a', 'c', 'b']) queue.add(key);
  t.same(await drive(queue, () => isEmpty(queue)), [['a', 'b'], ['c']]);
});

await t.test('live changes overtake the backlog of a sweep', async (t) => {
  const queue = new WorkQueue({ batchSize: 2 });
  for (const key of ['1', '2', '3', '4', '5', '6']) queue.add(key, { background: true });
  const addLive = (keys: readonly string[]) => {
    if (keys.includes('1')) for (const key of ['new', '6']) queue.add(key);
  };
  t.same(await drive(queue, () => isEmpty(queue), addLive), [['1', '2'], ['new', '6'], ['3', '4'], ['5']]);
});

await t.test('a key that always fails is split from the others, which succeed', async (t) => {
  const errors: unknown[] = [];
  const queue = new WorkQueue({ onError: (error) => errors.push(error) });
  for (let key = 0; key < 16; key++) queue.add(String(key));
  const succeeded = new Set<string>();
  await drive(
    queue,
    () => succeeded.size === 15 && queue.stats.delayed === 1,
    (keys) => {
      if (keys.includes('7')) throw new Error('poison');
      for (const key of keys) succeeded.add(key);
    },
  );
  t.equal(queue.stats.failing, 1);
  t.match(errors[0], { message: 'poison' });
});

await t.test('backoff doubles up to 30 s', async (t) => {
  t.same(
    [1, 2, 3, 9, 10, 5000].map((failures) => backoffMs(failures)),
    [100, 200, 400, 25_600, 30_000, 30_000],
  );
});

await t.test('a key that fails is still to come, and is tried at once when it is added', async (t) => {
  const seen: unknown[] = [];
  const queue: WorkQueue = new WorkQueue({
    firstRetryMs: 3_600_000,
    onError() {
      seen.push([queue.failuresOf('a'), queue.has('a')]);
      queue.add('a');
    },
  });
  queue.add('a');
  await drive(
    queue,
    () => !queue.has('a'),
    () => (seen.length < 2 ? Promise.reject(new Error('broken')) : undefined),
  );
  t.same(
    [seen, queue.failuresOf('a')],
    [
      [
        [1, true],
        [2, true],
      ],
      0,
    ],
  );
});

await t.test('a ring while nobody waits ends the next wait, and only that one', async (t) => {
  const wakeup = new Wakeup();
  const stop = new AbortController();
  wakeup.ring();
  await wakeup.wait(stop.signal);
  // Node would fire a timer this long at once.
  const second = wakeup.wait(stop.signal, 2 ** 40);
  t.equal(await endsWithin(20, second), false);
  stop.abort();
  await second;
});

await t.test(
  'a batch that hangs lets other keys pass, and is not run again until it has ended',
  async (t) => {
    const errors: unknown[] = [];
    const queue = new WorkQueue({
      batchSize: 1,
      timeoutMs: 20,
      firstRetryMs: 1,
      onError: (e) => errors.push(e),
    });
    const signals: AbortSignal[] = [];
    let release: (() => void) | undefined;
    for (const key of ['hung', 'other']) queue.add(key);
    const running = drive(
      queue,
      () => isEmpty(queue),
      (_keys, signal) =>
        signals.push(signal) === 1 ? new Promise<void>((resolve) => (release = resolve)) : undefined,
    );
    await waitFor('the retry to fall due', () => signals.length === 2 && queue.stats.queued === 1);
    t.same(
      signals.map(({ aborted }) => aborted),
      [true, false],
    );
    release?.();
    t.same(await running, [['hung'], ['other'], ['hung']]);
    t.same(errors.map(String), ['Error: no result within the time limit of 0.02 s']);
  },
);

await t.test('a terminal error ends the retries of its key, and of no other', async (t) => {
  const queue = new WorkQueue({ firstRetryMs: 1 });
  for (const key of ['a', 'bad']) queue.add(key);
  const batches = await drive(
    queue,
    () => isEmpty(queue),
    (keys) => {
      if (keys.includes('bad')) throw new TerminalError('hopeless');
    },
  );
  t.same([batches, queue.stats.failing], [[['a', 'bad'], ['a'], ['bad']], 0]);
});

await t.test('runs again only the keys that ask for it', async (t) => {
  const queue = new WorkQueue();
  for (const key of ['a', 'b']) queue.add(key);
  const again = (keys: readonly string[]) => (keys.length === 2 ? { againInMs: 1, keys: ['b'] } : undefined);
  t.same(await drive(queue, () => isEmpty(queue), again), [['a', 'b'], ['b']]);
});

await t.test('a new change does not wait for a distant retry', async (t) => {
  const queue = new WorkQueue();
  queue.add('a');
  await drive(
    queue,
    () => queue.stats.delayed === 1,
    () => ({ againInMs: 3_600_000 }),
  );
  queue.add('a');
  t.same(await drive(queue, () => isEmpty(queue)), [['a']]);
});

await t.test('a paused queue gathers its keys', async (t) => {
  const queue = new WorkQueue();
  queue.setPaused(true);
  queue.add('a');
  const running = drive(queue, () => isEmpty(queue));
  await nextTurn();
  queue.add('b');
  queue.setPaused(false);
  t.same(await running, [['a', 'b']]);
});

await t.test('a queue that is never empty does not hold up timers, such as the heartbeat', async (t) => {
  const queue = new WorkQueue();
  let hasFired = false;
  queue.add('a');
  setTimeout(() => (hasFired = true), 1);
  const batches = await drive(
    queue,
    () => isEmpty(queue),
    () => (hasFired ? undefined : queue.add('a')),
  );
  t.ok(hasFired && batches.length > 0);
});

await t.test('refuses sizes with which nothing would run', async (t) => {
  t.throws(() => new WorkQueue({ concurrency: 0 }), /concurrency must be at least 1/);
  t.throws(() => new WorkQueue({ batchSize: NaN }), /batchSize must be at least 1/);
});

await t.test('no key runs twice at once, and each runs after its last change', async (t) => {
  const step = fc.record({
    key: fc.constantFrom('a', 'b', 'c', 'd'),
    background: fc.boolean(),
    turns: fc.nat(3),
  });
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 40 }),
    fc.integer({ min: 1, max: 4 }),
    fc.integer({ min: 1, max: 3 }),
    async (steps, concurrency, batchSize) => {
      const queue = new WorkQueue({ concurrency, batchSize });
      const unseen = new Set<string>();
      const running = new Set<string>();
      let overlapped = false;
      let added = false;
      const work = drive(
        queue,
        () => added && isEmpty(queue),
        async (keys) => {
          overlapped ||= keys.some((key) => running.has(key));
          for (const key of keys) running.add(key);
          for (const key of keys) unseen.delete(key);
          for (const _ of keys) await nextTurn();
          for (const key of keys) running.delete(key);
        },
      );
      for (const { key, background, turns } of steps) {
        unseen.add(key);
        queue.add(key, { background });
        for (let turn = 0; turn < turns; turn++) await nextTurn();
      }
      added = true;
      await work;
      return !overlapped && unseen.size === 0;
    },
  );
  await t.resolves(fc.assert(property, { seed: 5, numRuns: 100 }));
});

await t.test('a batch that failed in an outage is retried whole', async (t) => {
  const sizes: number[] = [];
  const stop = new AbortController();
  const queue: WorkQueue = new WorkQueue({
    onError() {
      queue.setPaused(true);
      for (let key = 0; key < 8; key++) queue.add(String(key));
      queue.setPaused(false);
    },
  });
  for (let key = 0; key < 8; key++) queue.add(String(key));
  await queue.run(async (keys) => {
    if (sizes.push(keys.length) === 1) throw new Error('the database is away');
    stop.abort();
  }, stop.signal);
  t.same(sizes, [8, 8]);
});
