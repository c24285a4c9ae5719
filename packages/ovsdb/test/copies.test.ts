// A program may hold two copies of the package: `@ovnkeeper/ovsdb` and the one inside `ovnkeeper`.
import { cp, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { compileExamples, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import * as ours from '../src/index.js';

const sandbox = Sandbox.for(t);
const copy = sandbox.freshPath('copy');
await cp(fileURLToPath(new URL('../src', import.meta.url)), copy, { recursive: true });
await writeFile(`${copy}/package.json`, '{"type":"module"}');

await t.test("instanceof knows the other copy's errors, and only as what they are", async (t) => {
  const theirs = (await import(`${copy}/index.js`)) as typeof ours;
  class Own extends ours.ConflictError {}
  const kindsOf = (value: unknown) =>
    [ours.OvsdbError, ours.RefusedError, ours.ConflictError, ours.SchemaError, Own]
      .filter((type) => value instanceof type)
      .map(({ name }) => name);
  t.not(theirs.ConflictError, ours.ConflictError);
  t.strictSame(kindsOf(new theirs.ConflictError('', '')), ['OvsdbError', 'RefusedError', 'ConflictError']);
  t.strictSame(kindsOf(new Own('', '')), ['OvsdbError', 'RefusedError', 'ConflictError', 'Own']);
  t.strictSame([new Error(), null, 'text'].flatMap(kindsOf), []);
});

await t.test("one copy's client keeps the types of the other's database", async (t) => {
  const example = `
    import { northbound, type Northbound } from '@ovnkeeper/ovn';
    import type { Client, Replica } from '@ovnkeeper/ovsdb';
    import { connect } from '${copy}/index.js';

    const client = await connect(northbound, { remotes: '' });
    export const passed: Client<Northbound> = client;
    export const replica: Replica<Pick<Northbound, 'ACL'>, Northbound> = await client.monitor({ ACL: true });
    const tx = client.transaction();
    // @ts-expect-error
    tx.insert('No_Such_Table', {});
    // @ts-expect-error
    tx.insert('Logical_Switch', { ports: [tx.insert('Logical_Switch', {})] });
  `;
  await t.resolves(compileExamples(sandbox, { example }));
});
