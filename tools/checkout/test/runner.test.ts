import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { mockRepository } from './mock-repository.js';

const tapFiles = (bodies: Record<string, string>) =>
  Object.fromEntries(
    Object.entries(bodies).flatMap(([name, body]) => [
      [`packages/a/test/${name}.test.ts`, ''],
      [`packages/a/dist/test/${name}.test.js`, `import t from 'tap'; ${body}`],
    ]),
  );
const manifest = { 'packages/a/package.json': { type: 'module' } };

await t.test('a file fails if it skips a test, or has none', async (t) => {
  const { tool } = mockRepository(t, {
    ...manifest,
    ...tapFiles({
      good: 't.pass("a # SKIP in a name");',
      skips: 't.pass(); t.test("outer", async (t) => t.test("inner", { skip: true }, () => {}));',
      todo: 't.pass(); t.todo("later");',
      planned: 't.plan(0, "not today");',
      empty: '',
    }),
  });
  const { status, text } = await tool('test.mjs');
  t.equal(status, 1);
  t.match(text, /^ok .*good/m);
  for (const name of ['skips', 'todo', 'planned', 'empty'])
    t.match(text, new RegExp(`^not ok .*/${name}`, 'm'));
  t.match(text, /could have run: .*inner/);
  t.match(text, 'the file has no tests');
});

await t.test('a test that needs namespaces may be skipped only where none can be made', async (t) => {
  const { tool, sandbox } = mockRepository(t, {
    ...manifest,
    ...tapFiles({ a: 't.pass(); t.test("b", { skip: "cannot build an isolated network" }, () => {});' }),
  });
  const withUnshare = (program: string) => {
    const folder = sandbox.freshPath('bin');
    mkdirSync(folder);
    symlinkSync(program, `${folder}/unshare`);
    return tool('test.mjs', [], { PATH: `${folder}:${process.env.PATH}` });
  };
  t.match(await withUnshare('/bin/true'), { status: 1, text: 'could have run' });
  t.match(await withUnshare('/bin/false'), { status: 0, text: '0 failed, 1 skipped' });
});

await t.test('coverage counts a daemon that a sandbox ends, and lists what nothing loads', async (t) => {
  const { tool, sandbox } = mockRepository(t, {
    ...manifest,
    'packages/a/src/daemon.ts': '',
    'packages/a/src/unused.ts': '',
    'packages/a/dist/src/daemon.js':
      "process.on('SIGTERM', () => process.exit()); setInterval(() => {}, 1e6); console.log('up');",
    'packages/a/dist/src/unused.js': 'console.log(1);',
    'packages/a/dist/src/deleted.js': 'console.log(1);',
    ...tapFiles({
      a: `import { Sandbox, waitFor } from '@ovnkeeper/testing';
        const daemon = Sandbox.for(t).spawn(process.execPath, ['packages/a/dist/src/daemon.js']);
        t.ok(await waitFor('the daemon', () => daemon.stdout)); t.end();`,
    }),
  });
  t.has(await tool('test.mjs', ['--coverage']), { status: 0 });
  const summary = JSON.parse(readFileSync(sandbox.path('coverage/coverage-summary.json'), 'utf8'));
  const lines = Object.keys(summary).map((file) => [file.split('/').at(-1), summary[file].lines.pct]);
  t.strictSame(Object.fromEntries(lines), { total: 50, 'daemon.js': 100, 'unused.js': 0 });
});
