import t from 'tap';
import { startListener, type Checks } from '../src/index.js';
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

await t.test('routes are read-only, and one that fails tells the client nothing', async (t) => {
  t.strictSame(await get('/echo?a=1'), [200, '[["a","1"]]']);
  t.equal((await get('/echo', 'DELETE'))[0], 405);
  t.equal((await get('//echo'))[0], 404);
  t.strictSame(await get('/broken'), [500, '{"error":"internal error; see the log"}']);
  t.equal(errors.length, 1);
});
