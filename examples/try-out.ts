// Tests the controller and the exporter on a private server, with the published test kit.
//
//   node try-out.js
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import {
  freePort,
  installedSchemas,
  OvsdbServer,
  Sandbox,
  waitFor,
  wire,
  type Process,
} from '@ovnkeeper/testing';

await using sandbox = new Sandbox();
const nb = await OvsdbServer.start(sandbox, { schema: installedSchemas.northbound });
await nb.insert('NB_Global', {});
const start = (program: string, argument: string): Process =>
  sandbox.spawn(process.execPath, [fileURLToPath(new URL(program, import.meta.url)), nb.remote, argument]);

await test('two controllers share the balancers of a file, and heal them', async () => {
  const file = sandbox.path('balancers.json');
  const vips = { '192.0.2.1:80': '10.0.0.2:80' };
  const list = (count: number): void =>
    writeFileSync(
      file,
      JSON.stringify(Object.fromEntries(Array.from({ length: count }, (_, at) => [`lb${at}`, vips]))),
    );
  const has = (count: number): Promise<boolean> =>
    waitFor(`${count} balancers`, async () => {
      const rows = await nb.rows('Load_Balancer');
      return rows.length === count && rows.every((row) => JSON.stringify(row.vips) === JSON.stringify(vips));
    });

  list(0);
  await nb.insert('Load_Balancer', { name: 'theirs', vips: wire.map(vips) });
  const controllers = [start('load-balancers.js', file), start('load-balancers.js', file)];
  list(30);
  await has(31);
  await waitFor('both to work', async () => {
    const ours = [['name', '!=', 'theirs']];
    await nb.transact({ op: 'update', table: 'Load_Balancer', where: ours, row: { vips: wire.map({}) } });
    const before = controllers.map(({ stdout }) => stdout.length);
    await has(31);
    return controllers.every(({ stdout }, at) => stdout.slice(before[at]).includes('updated a balancer'));
  });
  await controllers[0]?.stop();
  list(2);
  await has(3);
  assert.equal((await nb.rows('Load_Balancer', { name: 'theirs' })).length, 1);
});

await test('the exporter counts ports', async () => {
  const uuid = await nb.insert('Logical_Switch', { name: 'blue' });
  await nb.insert(
    'Logical_Switch_Port',
    { name: 'vm', up: true },
    { table: 'Logical_Switch', uuid, column: 'ports' },
  );
  const listen = `127.0.0.1:${await freePort()}`;
  const exporter = start('exporter.js', listen);
  const answer = await waitFor('an answer', () => fetch(`http://${listen}/metrics`).catch(() => undefined));
  assert.match(await answer.text(), /^ovn_switch_ports\{switch="blue",state="up"\} 1$/m);
  assert.equal((await exporter.stop()).status, 0);
});
