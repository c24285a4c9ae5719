// Runs examples/ outside the checkout, against the packed tarballs. Other projects' packages are linked, so it needs no network.
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { output, repositoryRoot, run, Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);
const project = sandbox.path('project');
const modules = join(project, 'node_modules');
const root = JSON.parse(fs.readFileSync(join(repositoryRoot, 'package.json'), 'utf8'));

fs.cpSync(join(repositoryRoot, 'examples'), project, { recursive: true });
fs.writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
const pack = ['pack', '--json', '--ignore-scripts', '--offline', `--pack-destination=${sandbox.directory}`];
const tarballs = await output('npm', [...pack, '--workspace=packages', '--workspace=apps/sync-util'], {
  cwd: repositoryRoot,
});
for (const { name, filename } of JSON.parse(tarballs)) {
  fs.mkdirSync(join(modules, name), { recursive: true });
  await output('tar', ['-xzf', sandbox.path(filename), '--strip-components=1', '-C', join(modules, name)]);
}
for (const name of [...Object.keys(root.dependencies), '@types/node']) {
  fs.mkdirSync(dirname(join(modules, name)), { recursive: true });
  fs.symlinkSync(join(repositoryRoot, 'node_modules', name), join(modules, name));
}

const cloud = await startCloud(sandbox, 'basic');
await cloud.sql.query(
  "CREATE TABLE blocklist SELECT 'One' id, min(id) network_id, '198.51.100.0/24' cidr FROM networks",
);
const blocked = async () =>
  (await cloud.nb.rows('ACL', { match: 'ip4.src == 198.51.100.0/24' })).map((row) => row.priority);

async function repairsAndUndoes(module: string) {
  await cloud.configure({
    'ovnkeeper.grace_period': 0,
    'ovnkeeper.extensions': module,
    'blocklist.priority': 2500,
  });
  const command = join(modules, '@ovnkeeper/sync-util/bin/ovnkeeper-sync.js');
  const sync = (...args: string[]) => output(process.execPath, [command, ...cloud.configArgs, ...args]);
  const journal = sandbox.freshPath('journal');
  const report = await sync(
    '--ovn-neutron_sync_mode=repair',
    '--only=blocked:One',
    '--journal',
    journal,
    '--format=json',
  );
  const repaired = await blocked();
  await sync('undo', journal);
  return [JSON.parse(report).units.map(({ unit }) => unit), repaired, await blocked()];
}

await t.test('they compile', async (t) => {
  t.match(await run(join(repositoryRoot, 'node_modules/.bin/tsc'), ['-p', project]), {
    status: 0,
    stdout: /^$/,
  });
});

await t.test('the controller and the exporter pass their own test', async (t) => {
  const { status, stdout, stderr } = await run(process.execPath, [join(project, 'dist/try-out.js')]);
  t.equal(status, 0, status === 0 ? 'exit status' : stdout + stderr);
  t.match(stdout, /pass 2/);
});

await t.test('the stock ovnkeeper-sync repairs and undoes the rows of the extension', async (t) => {
  t.same(await repairsAndUndoes('./project/dist/blocklist.js'), [['blocked:One'], [2500], []]);
});

await t.test('and of one that is an installed package, built on the other copy, ovnkeeper/x', async (t) => {
  // As tools/prepare.mjs lays it out. Running that here would rewrite the checkout.
  const renamed = (file: string) =>
    fs.readFileSync(file, 'utf8').replace(/(from ['"])@ovnkeeper\//g, '$1ovnkeeper/');
  const lib = join(modules, 'ovnkeeper/lib');
  fs.cpSync(join(modules, '@ovnkeeper'), lib, {
    recursive: true,
    filter: (path) => !/\.(map|ts|json)$/.test(path),
  });
  fs.writeFileSync(join(lib, '../package.json'), JSON.stringify(root));
  for (const name of fs.readdirSync(lib, { recursive: true, encoding: 'utf8' }))
    if (name.endsWith('.js')) fs.writeFileSync(join(lib, name), renamed(join(lib, name)));
  fs.mkdirSync(join(modules, 'acme'));
  fs.writeFileSync(
    join(modules, 'acme/package.json'),
    '{ "type": "module", "exports": { "import": "./main.js" } }',
  );
  fs.writeFileSync(join(modules, 'acme/main.js'), renamed(join(project, 'dist/blocklist.js')));
  t.same(await repairsAndUndoes('acme'), [['blocked:One'], [2500], []]);
});
