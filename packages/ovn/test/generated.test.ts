import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fixture, readmeExample, repositoryRoot } from '@ovnkeeper/checkout';
import { output, OvsdbServer, Sandbox } from '@ovnkeeper/testing';
import t from 'tap';

const sandbox = Sandbox.for(t);

await t.test('the committed types are what the schemas generate', async (t) => {
  const [committed, fresh] = [join(repositoryRoot, 'packages/ovn/src/generated'), sandbox.path('generated')];
  await mkdir(fresh);
  await output('sh', [join(repositoryRoot, 'packages/ovn/generate.sh'), fresh]);
  for (const file of ['northbound.ts', 'southbound.ts', 'vswitch.ts']) {
    t.equal(await readFile(join(committed, file), 'utf8'), await readFile(join(fresh, file), 'utf8'), file);
  }
});

await t.test("the README's example describes the chassis of a recorded cloud", async (t) => {
  const server = await OvsdbServer.start(sandbox, { file: fixture('clouds/full/sb.db.gz') });
  const example = await readmeExample(sandbox, 'ovn', { 'unix:/run/ovn/ovnsb_db.sock': server.remote });
  const lines = (await output(process.execPath, [example])).trim().split('\n');
  const hosts = (await server.rows('Chassis')).map((row) => row.hostname as string);
  t.same(lines.map((line) => line.replace(/ .*/, '')).sort(), hosts.sort());
  t.ok(lines.some((line) => line.includes('gateway')));
});
