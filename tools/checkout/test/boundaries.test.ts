import t from 'tap';
import { mockRepository } from './mock-repository.js';

const neutron = 'packages/neutron/src';
const controller = 'packages/controller/src';

await t.test('boundaries pass on a tidy layout, and name each kind of breach', async (t) => {
  const { write, tool } = mockRepository(t, {
    'packages/neutron/package.json': {},
    'packages/controller/package.json': { dependencies: { '@ovnkeeper/neutron': '1' } },
    'packages/ovsdb/package.json': {},
    [`${neutron}/db/pool.ts`]: '// db.deleteFrom("in a comment")',
    [`${neutron}/store/ports.ts`]: "import '../db/pool.js'; db.deleteFrom('ports');",
    [`${controller}/index.ts`]: "export * from './roles/rpc/a.js';",
    [`${controller}/roles/rpc/a.ts`]: "import './b.js';",
    [`${controller}/roles/rpc/b.ts`]: '',
    'packages/ovsdb/src/net/a.ts': "import '../wire/b.js';",
    'packages/ovsdb/src/wire/b.ts': '',
  });
  t.strictSame(await tool('boundaries.mjs'), { status: 0, text: '' });

  write({
    'packages/ovsdb/package.json': { dependencies: { '@ovnkeeper/neutron': '1', uuid: '2' } },
    'packages/neutron/package.json': { devDependencies: { '@ovnkeeper/controller': '1' } },
    [`${neutron}/db/typed.ts`]: "import type { Port } from '../store/ports.js';",
    [`${neutron}/misc/a.ts`]: '',
    [`${neutron}/sync/built.ts`]: "db.updateTable('ports');",
    [`${neutron}/sync/raw.ts`]: 'sql`\n delete from ports`;',
    [`${controller}/roles/events/a.ts`]: "type A = import('../rpc/a.js').A;",
    [`${controller}/runtime/a.ts`]: "await import('../roles/rpc/a.js');",
    [`${controller}/shared/query.ts`]: "db.selectFrom('ports');",
    [`${controller}/shared/typed.ts`]: "import type { Kysely } from 'kysely';",
    'packages/ovsdb/src/wire/c.ts': "export * from '../between.js';",
    'packages/ovsdb/src/between.ts': "import './net/a.js';",
  });
  const { status, text } = await tool('boundaries.mjs');
  t.equal(status, 1);
  for (const fault of [
    'packages/ovsdb may not depend on neutron',
    'package.json needs "uuid"',
    'workspaces depend on each other in a circle: controller, neutron',
    'db/typed.ts imports from a later layer',
    'misc/a.ts is in none of the layers',
    'sync/built.ts writes SQL',
    'sync/raw.ts writes SQL',
    'roles/events/a.ts imports from a role',
    'runtime/a.ts imports from a role',
    'shared/query.ts imports kysely or builds a query',
    'shared/typed.ts imports kysely or builds a query',
    'ovsdb/src/between.ts imports packages/ovsdb/src/net/a.ts',
  ])
    t.match(text, fault);
});

await t.test('a new workspace is told what it lacks, and --write supplies it', async (t) => {
  const { tool } = mockRepository(t, {
    'package.json': { version: '1.0.0', devDependencies: { tap: '21' } },
    LICENSE: 'the licence',
    'packages/old/package.json': { name: '@ovnkeeper/old' },
    'packages/new/package.json': { name: '@ovnkeeper/new' },
    'packages/old/README.md': '# old\n\nText.\n',
    'packages/new/README.md': '# new\n\nText.\n',
    'packages/new/src/index.ts': "import '@ovnkeeper/old';",
    'packages/new/test/a.test.ts': "import 'tap';",
  });
  const { status, text } = await tool('workspaces.mjs');
  t.equal(status, 1);
  for (const lack of [
    '"dependencies": {"@ovnkeeper/old":"1.0.0"}',
    '"devDependencies": {"tap":"21"}',
    '"test":"node ../../tools/test.mjs --workspace"',
    'packages/new/LICENSE is missing',
    'packages/new/README.md lacks its install line',
    '{"path":"packages/new/test"}',
  ])
    t.match(text, lack);
  await tool('workspaces.mjs', ['--write']);
  t.strictSame(await tool('workspaces.mjs'), { status: 0, text: '' });
});
