import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startInSync, startNorthbound } from './support/toy.js';

const nb = await startNorthbound(Sandbox.for(t));

await t.test('a changed row names the units that it may have made wrong, and no others', async (t) => {
  const { sync, client, named, removeChild } = await startInSync(t, nb, { everyColumn: true });
  const touchedBy = async (change: () => Promise<unknown>) => {
    const touched: string[] = [];
    const stop = sync.onTouched((units) => touched.push(...units));
    await change();
    await client.barrier();
    await sync.observe();
    stop();
    await sync.reconcile('all');
    return touched.sort();
  };
  const update = (table: string, name: string, row: object) => () =>
    nb.transact({ op: 'update', table, where: [['name', '==', name]], row });
  const vm1 = async () => (await named('Logical_Switch_Port', 'vm1'))._uuid;

  t.same(await touchedBy(update('Logical_Switch_Port', 'vm1', { tag_request: 5 })), ['port:vm1']);
  t.same(await touchedBy(update('Logical_Switch_Port', 'vm1', { up: true })), []);
  t.same(await touchedBy(update('Logical_Switch_Port', 'vm1', { external_ids: ['map', []] })), ['port:vm1']);
  t.same(await touchedBy(async () => removeChild('Port_Group', 'web', 'ports', await vm1())), ['port:vm1']);
  t.same(await touchedBy(async () => removeChild('Logical_Switch', 'net', 'ports', await vm1())), [
    'port:vm1',
  ]);
  t.same(await touchedBy(update('Port_Group', 'web', { acls: ['set', []] })), ['group:web']);
  t.same(await touchedBy(() => nb.insert('Logical_Switch', { name: 'other' })), ['network:other']);
  t.same(await touchedBy(() => nb.insert('Logical_Switch', { name: 'foreign' })), []);
});
