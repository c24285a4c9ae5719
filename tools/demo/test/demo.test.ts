import { join } from 'node:path';
import { repositoryRoot, run, Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';

await t.test('the demo repairs its cloud, and with --keep prints a command that works', async (t) => {
  const demo = Sandbox.for(t).spawn(process.execPath, [
    join(repositoryRoot, 'tools/demo/dist/src/index.js'),
    '--keep',
  ]);
  await waitFor('the demo', () => !demo.running || demo.stdout.includes('ovsdb-client dump'), 200_000);
  t.match(demo.stdout, /CRIT {2}floating IP .*NAT row is 10\.0\.0\.99/);
  t.match(demo.stdout, /Repaired 6 differences.*equals the recording again/s, demo.stderr);

  const [command = '', ...args] = /^\/.*ovnkeeper-sync .*$/m.exec(demo.stdout)?.[0].split(' ') ?? [];
  t.match(await run(command, args), { status: 0, stdout: /^No differences/m });
  t.equal((await demo.stop('SIGINT')).status, 0);
});
