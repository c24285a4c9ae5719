import { waitFor } from '@ovnkeeper/testing';
import { connect } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import t from 'tap';
import { Histogram, histogramMetrics, startListener, type Checks } from '../src/index.js';
import { parseListenAddress } from '../src/listen-address.js';

const errors: string[] = [];
const logger = { debug() {}, info() {}, warn() {}, error: (_, message: string) => void errors.push(message) };
let checks: Checks = {};
let depth = 0;

const listener = await startListener({
  listen: '0',
  logger,
  checks: () => checks,
  metrics: () => [
    { name: 'depth', help: 'Depth.', type: 'gauge', value: depth },
    { name: 'runs_total', help: 'Runs.', type: 'counter', value: [{ labels: { job: 'a"b' }, value: 3 }] },
  ],
  routes: [
    ({ pathname, searchParams }) =>
      pathname === '/echo' ? { status: 200, body: [...searchParams] } : undefined,
    ({ pathname }) => (pathname === '/broken' ? Promise.reject(new Error('hunter2')) : undefined),
  ],
});
t.teardown(() => listener?.close());

async function get(path: string, method = 'GET') {
  const response = await fetch(`${listener?.url}${path}`, { method });
  return [response.status, (await response.text()).trim()];
}

await t.test('nothing listens unless asked, and then on loopback', async (t) => {
  t.equal(await startListener({ listen: undefined, logger }), undefined);
  t.match(listener?.url, /^http:\/\/127\.0\.0\.1:\d+$/);
  t.strictSame(parseListenAddress('[::1]:80'), { host: '::1', port: 80 });
  t.strictSame(parseListenAddress(':80'), { host: '127.0.0.1', port: 80 });
  for (const text of ['localhost', '::1:80', '70000']) t.throws(() => parseListenAddress(text), /HOST:PORT/);
  const taken = new URL(listener?.url ?? '').port;
  await t.rejects(startListener({ listen: taken, logger }), { name: 'ConfigError', message: /in use/ });
});

await t.test('readiness gives each reason, while health stays good', async (t) => {
  checks = { sql: undefined, northbound: 'reconnecting' };
  t.strictSame(await get('/readyz'), [
    503,
    '{"ready":false,"checks":{"sql":"ok","northbound":"reconnecting"}}',
  ]);
  t.strictSame(await get('/healthz'), [200, '{"alive":true}']);
  checks = { sql: undefined };
  t.equal((await get('/readyz'))[0], 200);
});

await t.test('metrics are read anew at each scrape', async (t) => {
  for (depth of [5, -2]) {
    const [, text] = await get('/metrics');
    t.match(text, `\ndepth ${depth}\n`);
    t.match(text, /^runs_total\{job="a\\"b"\} 3$/m);
    t.match(text, 'process_resident_memory_bytes');
  }
});

await t.test("the event loop's lag does not count the pause between its samples", async (t) => {
  const leastLag = async () =>
    Number(/^nodejs_eventloop_lag_min_seconds (.+)$/m.exec(String((await get('/metrics'))[1]))?.[1]);
  // Each scrape starts the samples afresh, and without one the least is absurdly high.
  const scrapeSeldom = async () => (await delay(1000), (await leastLag()) < 0.1);
  await t.resolves(waitFor('a sample with little lag', scrapeSeldom));
});

await t.test('routes are read-only, and one that fails tells the client nothing', async (t) => {
  t.strictSame(await get('/echo?a=1'), [200, '[["a","1"]]']);
  t.equal((await get('/echo', 'DELETE'))[0], 405);
  t.equal((await get('//echo'))[0], 404);
  t.strictSame(await get('/broken'), [500, '{"error":"internal error; see the log"}']);
  t.equal(errors.length, 1);
});

await t.test('a gauge is not summed, parts may share a name, and a histogram is typed as one', async (t) => {
  const histogram = new Histogram([1, 0.1]);
  for (const seconds of [0.1, 0.5, 7]) histogram.observe(seconds);
  const gauge = (part: string, value: number) =>
    ({ name: 'level', help: 'Level.', type: 'gauge', value: [{ labels: { part }, value }] }) as const;
  const own = await startListener({
    listen: '0',
    logger,
    metrics: () => [
      gauge('a', 1),
      gauge('a', 2),
      gauge('b', 5),
      ...histogramMetrics({ name: 'took', help: 'Took.' }, [{ labels: { job: 'x' }, histogram }]),
    ],
  });
  t.teardown(() => own?.close());
  const lines = (await (await fetch(`${own?.url}/metrics`)).text()).split('\n');
  t.strictSame(
    lines.filter((line) => /^(# TYPE )?(level|took)/.test(line)),
    [
      '# TYPE level gauge',
      'level{part="a"} 2',
      'level{part="b"} 5',
      '# TYPE took histogram',
      'took_bucket{job="x",le="0.1"} 1',
      'took_bucket{job="x",le="1"} 2',
      'took_bucket{job="x",le="+Inf"} 3',
      'took_sum{job="x"} 7.6',
      'took_count{job="x"} 3',
    ],
  );
});

await t.test('clients cannot pile up work, and a probe still gets in', async (t) => {
  const calls = { metrics: 0, route: 0 };
  const own = await startListener({
    listen: '0',
    logger,
    metrics: () => (calls.metrics++, []),
    routes: [() => (calls.route++, new Promise(() => {}))],
  });
  t.teardown(() => own?.close());
  const send = (path: string, times: number) =>
    connect(Number(new URL(own!.url).port), '127.0.0.1')
      .on('error', () => {})
      .on('data', () => {})
      .on('connect', function (this: ReturnType<typeof connect>) {
        this.write(`GET ${path} HTTP/1.1\r\nHost: x\r\n\r\n`.repeat(times));
      });

  const pipelining = Array.from({ length: 4 }, () => send('/metrics', 30_000));
  await waitFor('those that run ahead to be dropped', () => pipelining.every(({ closed }) => closed));
  t.ok(calls.metrics <= 4, `${calls.metrics} readings`);

  const waiting = Array.from({ length: 200 }, () => send('/slow', 1));
  await waitFor('the oldest to be dropped', () => waiting.filter(({ closed }) => closed).length >= 72);
  await waitFor('the routes to fill', () => calls.route === 32);
  t.equal((await fetch(`${own?.url}/readyz`)).status, 200);
  t.equal((await fetch(`${own?.url}/slow`)).status, 503);
});
