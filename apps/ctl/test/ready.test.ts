import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { askReadiness, createLogger, startListener } from '@ovnkeeper/service';
import { bin, freePort, run, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { ovnkeeper } from './run-command.js';

const sandbox = Sandbox.for(t);
const port = String(await freePort());
let reason: string | undefined;
const listener = await startListener({
  listen: port,
  logger: await createLogger({}, { name: 'test', level: 'error' }),
  checks: () => ({ sql: undefined, northbound: reason }),
});
sandbox.defer(() => listener?.close());

await t.test('the address comes from a flag, the environment or a file, with no other file', async (t) => {
  const ready = { status: 0, stdout: 'sql: ok\nnorthbound: ok\n', stderr: '' };
  for (const listen of [port, `127.0.0.1:${port}`, `0.0.0.0:${port}`])
    t.same(await ovnkeeper(['ready', '--listen', listen]), ready, listen);
  t.same(await run(bin('ovnkeeper'), ['ready'], { env: { OS_OVNKEEPER__LISTEN: port } }), ready);
  writeFileSync(sandbox.path('agent.ini'), `[ovnkeeper]\nlisten = ${port}\n`);
  t.same(await ovnkeeper(['ready', '--config-file', sandbox.path('agent.ini')]), ready);
  t.match(await ovnkeeper(['ready', '--config-file', '/dev/null']), {
    status: 1,
    stderr: 'listen is not set',
  });
});

await t.test('one that is not ready exits 1, with the reason', async (t) => {
  reason = 'it is away';
  t.match(await ovnkeeper(['ready', '--listen', port]), { status: 1, stdout: 'northbound: it is away' });
  const { stdout } = await ovnkeeper(['ready', '--listen', port, '--format', 'json']);
  t.same(JSON.parse(stdout), { ready: false, checks: { sql: 'ok', northbound: reason } });
});

await t.test('nobody, a stranger and silence are not ready', async (t) => {
  const other = String(await freePort());
  t.match(await ovnkeeper(['ready', '--listen', other]), { status: 1, stderr: 'ECONNREFUSED' });
  let answer: string | undefined;
  const server = createServer((_request, response) => (answer ? response.end(answer) : response.write('{')));
  await once(server.listen(Number(other), '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  await t.rejects(askReadiness(other, 100), /gave no answer/);
  for (answer of ['OK', 'null', '{"ready":"yes"}'])
    t.match(await ovnkeeper(['ready', '--listen', other]), { status: 1, stderr: 'is not ovnkeeper' }, answer);
});
