// Installs the last commit in each of the three ways, outside the checkout. npm needs its registry for this.
// The installed commands also run under a second Node.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeBlocks, otherNode, output, repositoryRoot, run, Sandbox } from '@ovnkeeper/testbed';
import t, { type Test } from 'tap';

const sandbox = Sandbox.for(t);
const clone = sandbox.path('clone');
const libraries = readdirSync(join(repositoryRoot, 'packages'));
const apps = readdirSync(join(repositoryRoot, 'apps'));
const npm = (cwd: string, ...args: string[]) =>
  output('npm', [...args, '--prefer-offline', '--no-audit', '--loglevel=error'], { cwd });
const manifest = (folder: string) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const { version } = manifest(repositoryRoot);
const tarball = (name: string) => join(clone, `ovnkeeper-${name}-${version}.tgz`);

await output('git', ['clone', '--quiet', repositoryRoot, clone]);
await npm(clone, 'ci');
await npm(clone, 'run', 'build');
await npm(clone, 'pack', '--workspace=packages', '--workspace=apps');
await npm(clone, 'pack');

async function install(...specifiers: string[]): Promise<string> {
  const folder = sandbox.freshPath('project');
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  await npm(folder, 'install', ...specifiers);
  return folder;
}

/** Imports each library, and type-checks an example from its README against the installed declarations. */
async function useLibraries(
  folder: string,
  prefix: string,
  names: string[],
  installed = names,
): Promise<void> {
  const imports = names.map((name) => `import '${prefix}${name}';`).join('');
  await output(process.execPath, ['--input-type=module', '--eval', imports], { cwd: folder });

  for (const name of names) {
    const example = codeBlocks(`packages/${name}/README.md`).find((code) =>
      [...code.matchAll(/'@ovnkeeper\/([\w-]+)'/g)].every(([, used = '']) => installed.includes(used)),
    );
    // If each example needs another package too, the declarations are checked alone.
    const program = example ?? `export * from '@ovnkeeper/${name}';`;
    writeFileSync(join(folder, `${name}.ts`), program.replaceAll('@ovnkeeper/', prefix));
  }
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    lib: ['esnext'],
    types: ['node'],
    typeRoots: [join(clone, 'node_modules/@types')],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const { status, stdout } = await run(join(clone, 'node_modules/.bin/tsc'), ['-p', folder]);
  if (status !== 0) throw new Error(stdout);
}

async function runMainJobs(t: Test, binFolder: string): Promise<void> {
  for (const { program: node, skip } of [{ program: process.execPath, skip: false }, otherNode]) {
    await t.test(`the commands run on ${node}`, { skip }, async (t) => {
      const env = { OVNKEEPER_BIN_DIR: binFolder, PATH: `${dirname(node)}:${process.env.PATH}` };
      const program = fileURLToPath(new URL('main-jobs.js', import.meta.url));
      const { status, stdout, stderr } = await run(node, [program], { env, cwd: sandbox.directory });
      t.equal(status, 0, stdout + stderr);
      t.match(stdout, binFolder);
    });
  }
}

const ways = {
  'the workspace tarballs': { prefix: '@ovnkeeper/', specifiers: [...libraries, ...apps].map(tarball) },
  'the root tarball': { prefix: 'ovnkeeper/', specifiers: [join(clone, `ovnkeeper-${version}.tgz`)] },
  'a git URL': { prefix: 'ovnkeeper/', specifiers: [`git+file://${clone}`] },
};
for (const [way, { prefix, specifiers }] of Object.entries(ways)) {
  await t.test(`from ${way}`, async (t) => {
    // One example imports commander itself, and the root package keeps its own copy private.
    const folder = await install(...specifiers, `commander@${manifest(clone).dependencies.commander}`);
    await t.resolves(useLibraries(folder, prefix, libraries), 'the libraries import, with their types');
    await runMainJobs(t, join(folder, 'node_modules/.bin'));
  });
}

await t.test('a global install from a git URL has the commands', async (t) => {
  const prefix = sandbox.freshPath('global');
  await npm(sandbox.directory, 'install', '--global', '--prefix', prefix, `git+file://${clone}`);
  for (const command of Object.keys(manifest(clone).bin))
    t.match(await output(join(prefix, 'bin', command), ['--help']), command);
});

function withSiblings(name: string): string[] {
  const siblings = Object.keys(manifest(join(clone, 'packages', name)).dependencies ?? {})
    .filter((dependency) => dependency.startsWith('@ovnkeeper/'))
    .flatMap((dependency) => withSiblings(dependency.replace('@ovnkeeper/', '')));
  return [...new Set([name, ...siblings])];
}

for (const name of libraries) {
  await t.test(`${name} works with only its own dependencies`, async (t) => {
    const folder = await install(...withSiblings(name).map(tarball));
    await t.resolves(useLibraries(folder, '@ovnkeeper/', [name], withSiblings(name)));
    t.ok(existsSync(join(folder, 'node_modules/@ovnkeeper', name, 'README.md')));
  });
}
