// What a command must keep, although it runs from a bundle.
import fs from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { bin, repositoryRoot, run, Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const bundleOf = (app: string) => join(repositoryRoot, 'apps', app, 'dist/bundle');

/** Runs the command up to where it has loaded the module, and returns what that printed. */
async function printedBy(name: string, source: string, command = 'ovnkeeper-sync', args: string[] = []) {
  fs.writeFileSync(sandbox.path(name), `${source}\nprocess.exit(0);`);
  const config = sandbox.freshPath('conf');
  fs.writeFileSync(config, `[ovnkeeper]\nextensions = ./${name}\n`);
  const { stdout, stderr } = await run(bin(command), [...args, '--config-file', config]);
  t.equal(stderr, '');
  return stdout;
}

await t.test('a stack names the function, and its file and line in the sources', async (t) => {
  const stack = await printedBy(
    'stack.mjs',
    `import { checkExtensions } from '@ovnkeeper/neutron';
    try { checkExtensions([{}]); } catch (error) { console.log(error.stack); }`,
  );
  const [, file = '', line] = /^ {4}at .*?(packages\/neutron\/src\/\S+\.ts):(\d+)/m.exec(stack) ?? [];
  t.match(fs.readFileSync(join(repositoryRoot, file), 'utf8').split('\n')[Number(line) - 1], /new \w*Error/);
  t.match(stack, /^\w*Error: .*^ {4}at checkExtensions \(packages\/neutron\/src\/.*stack\.mjs:2:/ms);
  t.notMatch(stack, /dist\/bundle\/(?!main\.js:)|\.script\.cjs/, 'only the entry has no source');
});

await t.test("an extension meets the command's classes, as an ES module and as CommonJS", async (t) => {
  const cloud = await startCloud(sandbox, 'basic');
  const body = `{ name: 'probe', checks: [{ id: 'probe', async run({ db }) {
    const none = db.selectFrom('ports').select('id').where('id', '=', 'none');
    const error = await none.executeTakeFirstOrThrow().catch((error) => error);
    const { rows } = await kysely.sql\`SELECT CONVERT('é' USING latin2) AS text\`.execute(db);
    console.error(db instanceof kysely.Kysely, error instanceof kysely.NoResultError, rows[0].text);
    return [];
  } }] }`;
  const modules = {
    'probe.mjs': `import * as kysely from 'kysely'; export default ${body};`,
    'probe.cjs': `const kysely = require('kysely'); module.exports = ${body};`,
  };
  for (const [name, source] of Object.entries(modules)) {
    fs.writeFileSync(sandbox.path(name), source);
    await cloud.configure({ 'ovnkeeper.extensions': sandbox.path(name) });
    t.has(await run(bin('ovnkeeper-sync'), cloud.configArgs), { status: 0, stderr: 'true true é\n' }, name);
  }
});

await t.test(
  "an error that the command's libraries throw is of the class that an extension imports",
  async (t) => {
    const source = `import { ConfigError } from '@ovnkeeper/oslo-config';
    import { loadExtensions } from '@ovnkeeper/extensions';
    const error = await loadExtensions({ args: ['--config-file', '/nonexistent'], env: {} }).catch((error) => error);
    console.log(error instanceof ConfigError, error.stack.includes('packages/oslo-config/src/'));`;
    t.equal(await printedBy('error.mjs', source), 'true true\n');
  },
);

for (const [command, ...args] of [
  ['ovnkeeper-sync'],
  ['ovnkeeper-server'],
  ['ovnkeeper', 'agents', 'list'],
]) {
  await t.test(`${command} lends its libraries under each name, with every export`, async (t) => {
    const names = ['@ovnkeeper/neutron', '@ovnkeeper/ovsdb', '@ovnkeeper/revision-sync', 'kysely'];
    const printed = await printedBy(
      'exports.mjs',
      `import { createRequire } from 'node:module';
      const found = {};
      for (const name of ${JSON.stringify(names)}) {
        const short = name.replace('@', '');
        const require = createRequire(import.meta.url);
        const [first, ...others] = [await import(name), await import(short), require(name), require(short)];
        found[name] = Object.keys(first)
          .filter((key) => others.every((other) => other[key] === first[key]))
          .map((key) => [key, first[key]?.name]);
      }
      console.log(JSON.stringify(found));`,
      command,
      args,
    );
    for (const [name, found] of Object.entries(JSON.parse(printed))) {
      const onDisk = Object.entries<{ name?: string }>(await import(name)).map(([key, value]) => [
        key,
        value?.name ?? null,
      ]);
      t.strictSame(found, onDisk, name);
    }
  });
}

await t.test('V8 accepts the compiled code of a command, which also runs without it', async (t) => {
  const copy = sandbox.freshPath('bundle');
  fs.cpSync(bundleOf('sync-util'), copy, { recursive: true });
  fs.writeFileSync(join(copy, 'package.json'), '{ "type": "module" }');
  const { compiledSuffix } = await import(join(copy, 'run-script.js'));
  const scripts = fs.readdirSync(copy).filter((name) => name.endsWith('.script.cjs'));
  t.ok(scripts.includes('main.script.cjs'));
  for (const file of scripts.map((name) => join(copy, name))) {
    const cachedData = fs.readFileSync(file + compiledSuffix());
    t.equal(new Script(fs.readFileSync(file, 'utf8'), { cachedData }).cachedDataRejected, false);
    fs.rmSync(file + compiledSuffix());
  }
  t.has(await run(process.execPath, [join(copy, 'main.js'), '--version']), { stdout: '0.1.0\n', stderr: '' });
});

await t.test('each bundle has the licence of every package in it', async (t) => {
  for (const app of fs.readdirSync(join(repositoryRoot, 'apps'))) {
    const read = (name: string) => fs.readFileSync(join(bundleOf(app), name), 'utf8');
    const packages = fs
      .readdirSync(bundleOf(app))
      .filter((name) => name.endsWith('.map'))
      .flatMap((name) => JSON.parse(read(name)).sources)
      .flatMap((source) => /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(source)?.[1] ?? []);
    const licences = read('THIRD-PARTY-LICENSES');
    t.ok(packages.includes('commander'));
    t.same(
      [...new Set(packages)].filter((name) => !licences.includes(`== ${name} `)),
      [],
      app,
    );
    t.ok(
      licences.includes(
        fs.readFileSync(join(repositoryRoot, 'node_modules/commander/LICENSE'), 'utf8').trim(),
      ),
    );
  }
});
