import { readFile, writeFile } from 'node:fs/promises';
import { bin, compileExamples, run, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { schemaFile, startServer, TABLES } from './support.js';

const sandbox = Sandbox.for(t);
const generate = (...args: string[]) => run(bin('ovsdb-types'), args);

await t.test('a file and a live server give the same types', async (t) => {
  const server = await startServer(sandbox);
  const [file, marked, out] = [await schemaFile(sandbox), sandbox.path('bom'), sandbox.path('out.ts')];
  await writeFile(marked, `\uFEFF${await readFile(file, 'utf8')}\r\n`);
  t.match(await generate(server.remote, 'Test', '-o', out), { status: 0, stdout: '' });
  t.equal((await generate(marked)).stdout, await readFile(out, 'utf8'));
});

await t.test('the types say what each column holds, whatever the names in the schema', async (t) => {
  const choice = { type: { key: { type: 'string', enum: ['set', ["it's", 'a|b', '*/']] }, min: 0, max: 2 } };
  const awkward = { Test: { columns: { choice } }, A_B: { columns: {} }, AB: { columns: {} } };
  const oldest = await schemaFile(sandbox, { Child: { columns: {} } }, '0.9.0');
  const { stdout } = await generate(await schemaFile(sandbox, { ...TABLES, ...awkward }), '--oldest', oldest);
  const checks = `
    import type { Integer, MapOf, Uuid } from '@ovnkeeper/ovsdb';
    import type { Child, Parent, Test, Wide } from './types.mjs';
    type Same<A, B> = [A, B] extends [B, A] ? true : false;
    export const all: true[] = [] as (
      | Same<Wide['one_integer'], Integer>
      | Same<Wide['maybe_boolean'], boolean | undefined>
      | Same<Wide['set_real'], readonly number[]>
      | Same<Wide['maybe_pair'], MapOf<string>>
      | Same<Parent['size'], number>
      | Same<Parent['children'], readonly Uuid<'Child'>[]>
      | Same<Child['name'], string | undefined>
      | Same<Test['Test']['choice'][number], "it's" | 'a|b' | '*/'>
    )[];`;
  await t.resolves(compileExamples(sandbox, { types: stdout, checks }));
});

await t.test('bad input gets one clear line', async (t) => {
  const notJson = sandbox.path('not.json');
  await writeFile(notJson, 'name: Test');
  const cases: [string[], number, RegExp][] = [
    [[], 2, /give a schema file/],
    [['--colour'], 2, /--colour/],
    [[await schemaFile(sandbox), '--name', 'class'], 2, /--name/],
    [[notJson], 1, /not.json: .*JSON/],
    [[await schemaFile(sandbox, { 'a b': { columns: {} } })], 1, /"a b" is not a valid name/],
    [
      [await schemaFile(sandbox, { A: { columns: { b: { type: 'text' } } } })],
      1,
      /b has the unknown type text/,
    ],
    [[`unix:${sandbox.path('absent')}`, 'Test'], 1, /no such socket/],
  ];
  for (const [args, status, message] of cases) {
    const result = await generate(...args);
    t.equal(result.status, status);
    t.match(result.stderr.split('\n')[0], message);
    t.notMatch(result.stderr, /^\s+at /m);
  }
});
