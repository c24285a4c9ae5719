import { readmeExample, repositoryRoot } from '@ovnkeeper/checkout';
import { output, run, Sandbox, waitFor } from '@ovnkeeper/testing';
import { writeFileSync } from 'node:fs';
import t from 'tap';

const sandbox = Sandbox.for(t);
const example = await readmeExample(sandbox, 'service');

await t.test("the README's daemon reads files in order, serves, and tells systemd", async (t) => {
  writeFileSync(sandbox.path('a.conf'), '[ovnkeeper]\nlisten = nonsense\n');
  writeFileSync(sandbox.path('b'), '[ovnkeeper]\nlisten = 0\n');
  writeFileSync(sandbox.path('systemd-notify'), '#!/bin/sh\necho "$@" > "$NOTIFY_SOCKET"\n', { mode: 0o755 });
  const env = { NOTIFY_SOCKET: sandbox.path('told'), PATH: `${sandbox.directory}:${process.env.PATH}` };
  const args = ['--config-dir', sandbox.directory, '--config-file', sandbox.path('b'), '--use-json', '-d'];
  const daemon = sandbox.spawn('node', [example, ...args], { env });

  const { url } = await waitFor('the log line', () => JSON.parse(daemon.stderr));
  t.equal((await fetch(`${url}/readyz`)).status, 200);
  t.equal(
    await waitFor('the notice', () => output('cat', [env.NOTIFY_SOCKET])),
    `--pid=${daemon.pid} READY=1\n`,
  );

  for (const signal of ['SIGUSR1', 'SIGUSR2', 'SIGHUP'] as const) daemon.signal(signal);
  await waitFor('SIGHUP to be ignored', () => daemon.stderr.includes('SIGHUP'));
  t.match(await daemon.stop('SIGTERM'), { status: 0, stderr: /"stopping"/ });
  t.notMatch(daemon.stderr, /debugger|inspector/i);
});

await t.test('a failure is one line and exit status 1', async (t) => {
  t.match(await run('node', [example, '--listen', 'nonsense']), {
    status: 1,
    stderr: /^my-daemon: \[ovnkeeper\] listen must be [^\n]*\n$/,
  });
});

await t.test('bad flags exit 2, without repeating a value that may be secret', async (t) => {
  const { status, stderr } = await run('node', [example, '--database-conection=hunter2']);
  t.equal(status, 2);
  t.match(stderr, "unknown option '--database-conection'");
  t.match(await run('node', [example, '--config-file']), { status: 2 });
  t.match(await run('node', [example, '--help']), { status: 0, stdout: /-d, --debug.*--listen <value>/s });
});

await t.test('importing the package loads neither pino nor prom-client', async (t) => {
  const script = `const { createLogger } = await import('@ovnkeeper/service');
    const { cache } = (await import('node:module')).createRequire(process.cwd());
    const loaded = () => Object.keys(cache).some((path) => /pino|prom-client/.test(path));
    const before = loaded();
    await createLogger({}, { name: 'x' });
    console.log(String([before, loaded()]));`;
  t.equal(
    await output('node', ['--input-type=module', '-e', script], { cwd: repositoryRoot }),
    'false,true\n',
  );
});
