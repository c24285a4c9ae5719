import { statSync } from 'node:fs';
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
