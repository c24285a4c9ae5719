import { readFileSync, statSync } from 'node:fs';
import { output } from '@ovnkeeper/testing';
import t from 'tap';
import { mockRepository } from './mock-repository.js';

await t.test('a bundle follows its inputs, and is left alone while they stay', async (t) => {
  const { tool, write, sandbox } = mockRepository(t, {
    'apps/a/package.json': { type: 'module' },
    'apps/a/src/main.ts': '',
    'apps/a/dist/src/main.js': "import { word } from './word.js'; console.log(word);",
    'apps/a/dist/src/word.js': "export const word = 'one';",
  });
  const main = sandbox.path('apps/a/dist/bundle/main.js');
  async function built() {
    t.has(await tool('bundle.mjs'), { status: 0 });
    return { says: (await output(process.execPath, [main])).trim(), at: statSync(main).mtimeMs };
  }
  const first = await built();
  t.equal(first.says, 'one');
  t.strictSame(await built(), first);
  write({ 'apps/a/dist/src/word.js': "export const word = 'two';" });
  t.equal((await built()).says, 'two');

  write({ 'apps/a/dist/src/word.js': "export { word } from 'not-installed';" });
  t.match(await tool('bundle.mjs'), { status: 1, text: 'not-installed' });
  t.notOk(statSync(main, { throwIfNoEntry: false }), 'the old one is gone');
});

await t.test("coverage counts what runs in a bundle for its sources, and not what doesn't", async (t) => {
  const lazy = (name: string) => `export function ${name}() {\n  console.log(1);\n}\n`;
  const { tool, sandbox } = mockRepository(t, {
    'apps/a/package.json': { type: 'module' },
    ...Object.fromEntries(['main', 'used', 'idle'].map((name) => [`apps/a/src/${name}.ts`, ''])),
    'apps/a/dist/src/main.js':
      "import { used } from './used.js';\nimport { idle } from './idle.js';\n(process.argv[2] ? idle : used)();\n",
    'apps/a/dist/src/used.js': lazy('used'),
    'apps/a/dist/src/idle.js': lazy('idle'),
    'apps/a/test/a.test.ts': '',
    'apps/a/dist/test/a.test.js': `import t from 'tap'; import { execFileSync } from 'node:child_process';
      t.ok(execFileSync(process.execPath, ['apps/a/dist/bundle/main.js']).length);`,
  });
  const { status, text } = await tool('test.mjs', ['--coverage']);
  t.equal(status, 0, text);
  const summary = JSON.parse(readFileSync(sandbox.path('coverage/coverage-summary.json'), 'utf8'));
  const lines = Object.keys(summary).map((file) => [file.split('/').at(-1), summary[file].lines.pct]);
  const { total: _total, ...files } = Object.fromEntries(lines);
  t.strictSame(files, { 'main.js': 100, 'used.js': 100, 'idle.js': 0 });
});
