import { existsSync, writeFileSync } from 'node:fs';
import { OvsdbServer, Sandbox, waitFor, waitUntilIdle } from '@ovnkeeper/testing';
import t from 'tap';

await t.test(
  'a server takes any schema, keeps its rows through an outage, and ends with its sandbox',
  async (t) => {
    let server: OvsdbServer;
    {
      await using sandbox = new Sandbox();
      const schema = sandbox.path('pets.ovsschema');
      const tables = { Pet: { columns: { name: { type: 'string' } } } };
      writeFileSync(schema, JSON.stringify({ name: 'Pets', version: '1.0.0', tables }));
      server = await OvsdbServer.start(sandbox, { schema });
      await server.insert('Pet', { name: 'Rex' });
      await server.process!.stop();
      await t.rejects(server.rows('Pet'));
      await server.resume();
      t.has(await server.rows('Pet'), [{ name: 'Rex' }]);
    }
    t.notOk(server.process!.running);
    t.notOk(existsSync(server.file));
  },
);

await t.test('a wait that ends in vain says what it waited for, and why not', async (t) => {
  const cause = new Error('refused');
  await t.rejects(
    waitFor('a port', () => Promise.reject(cause), 20),
    { message: /waiting for a port/, cause },
  );
});

await t.test('waitUntilIdle follows idle(), and gives up on a manager that never is', async (t) => {
  await t.resolves(waitUntilIdle({ idle: async () => {} }));
  await t.rejects(waitUntilIdle({ idle: () => Promise.reject(new Error('stopped')) }), /stopped/);
  await t.rejects(waitUntilIdle({ idle: () => new Promise(() => {}) }, 20), /to be idle/);
});
