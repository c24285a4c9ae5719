import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/checkout';
import t from 'tap';
import { mockRepository } from './mock-repository.js';

await t.test('CommonJS can require every library, and gets the same objects', async (t) => {
  for (const name of readdirSync(join(repositoryRoot, 'packages'))) {
    const specifier = `@ovnkeeper/${name}`;
    const required = createRequire(import.meta.url)(specifier);
    const exported = Object.entries(await import(specifier));
    t.ok(exported.length > 0 && exported.every(([key, value]) => required[key] === value), name);
  }
});

await t.test('CommonJS TypeScript gets real types, not any', async (t) => {
  const { ts } = await import(join(repositoryRoot, 'tools/lib/api/declarations.mjs'));
  const { sandbox } = mockRepository(t, {
    'package.json': {},
    'main.ts': "import { HashRing } from '@ovnkeeper/hashring'; new HashRing(['a']).nodeFor(1);",
  });
  for (const [module, moduleResolution] of [
    ['commonjs', 'node10'],
    ['node16', 'node16'],
  ] as const) {
    const { options } = ts.convertCompilerOptionsFromJson(
      { module, moduleResolution, target: 'es2022' },
      '.',
    );
    const program = ts.createProgram([sandbox.path('main.ts')], options);
    const errors = program.getSemanticDiagnostics(program.getSourceFile(sandbox.path('main.ts')));
    t.match(
      errors.map(({ messageText }) => messageText).join('\n'),
      /^Argument of type 'number'.*$/,
      moduleResolution,
    );
  }
});

await t.test('the packaging check names what is wrong with a tarball', async (t) => {
  const { tool } = mockRepository(t, {
    'package.json': { name: 'mock', version: '1.0.0', workspaces: ['packages/*'], files: [] },
    'README.md': '[left out](docs/page.md) [moved](src/gone.ts)',
    'docs/page.md': '',
    'packages/a/package.json': {
      name: 'a',
      version: '1.0.0',
      type: 'module',
      exports: './index.js',
      bin: 'absent.js',
    },
    'packages/a/index.js': 'export {};',
    'packages/a/index.d.ts': 'export {};',
    'packages/a/README.md': '[the manual](../../docs/page.md)',
  });
  const { status, text } = await tool('packaging.mjs');
  t.equal(status, 1);
  for (const fault of [
    /^README.md links to docs\/page.md, which is not in its tarball/m,
    /src\/gone.ts, which does not exist/,
    /packages\/a\/README.md links to .* not in its tarball/,
    /publint: .*absent.js/,
    /attw: .*CJSResolvesToESM/,
    /has no LICENSE/,
  ])
    t.match(text, fault);
});
