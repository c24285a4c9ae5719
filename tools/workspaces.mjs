// Checks what follows from a workspace's place and imports: its package.json, its tsconfig references, and the
// files that every published package carries. With --write, supplies what is lacking.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { importsOf, packageOf } from './lib/imports.mjs';
import { readJson, report, sourcesIn, workspacesIn } from './lib/workspaces.mjs';

// Node can require() an ES module, but TypeScript's node16 mode does not believe so without these two.
const FOR_COMMONJS = {
  'index.cjs': "module.exports = require('./dist/src/index.js');\n",
  'index.d.cts':
    "// @ts-ignore: every supported Node can require() an ES module.\nexport * from './dist/src/index.js';\n",
};
const ES_MODULE = { types: './dist/src/index.d.ts', default: './dist/src/index.js' };
const BUILD_COMMAND = 'tsc -b && node ../../tools/bundle.mjs --workspace';

const write = process.argv.includes('--write');
const root = readJson('package.json');
const workspaces = workspacesIn('packages', 'apps', 'tools');
const siblings = new Map(workspaces.map((each) => [each.manifest.name, each]));
const faults = [];

function supply(file, text, lack) {
  if (write) writeFileSync(file, text);
  else faults.push(`${file} ${lack}. Run: node tools/workspaces.mjs --write`);
}

function expectText(file, text, lack = 'is missing or outdated') {
  if (!existsSync(file) || readFileSync(file, 'utf8') !== text) supply(file, text, lack);
}

/** `fieldsFor` gives the fields that the file must have, from those that it has. */
function expectFields(file, fieldsFor) {
  const present = existsSync(file) ? readJson(file) : {};
  const fields = fieldsFor(present);
  const lacking = Object.entries(fields)
    .filter(([name, value]) => !isDeepStrictEqual(present[name], value))
    .map(([name, value]) => `"${name}": ${JSON.stringify(value) ?? 'to be removed'}`);
  if (lacking.length > 0)
    supply(file, `${JSON.stringify({ ...present, ...fields }, null, 2)}\n`, `needs ${lacking.join(', ')}`);
}

/** Keeps the order of the references that are there already. */
function expectReferences(file, folders, fields) {
  const from = posix.dirname(file);
  expectFields(file, ({ references = [] }) => {
    const kept = references.filter(({ path }) => folders.includes(posix.join(from, path)));
    const added = folders
      .filter((folder) => !kept.some(({ path }) => posix.join(from, path) === folder))
      .map((folder) => ({ path: posix.relative(from, folder) }));
    return { ...fields, references: folders.length > 0 ? [...kept, ...added] : undefined };
  });
}

const packagesImportedIn = (folder) =>
  sourcesIn(folder).flatMap((file) =>
    importsOf(`${folder}/${file}`).flatMap((each) => packageOf(each) ?? []),
  );
const foldersOf = (ranges) => Object.keys(ranges ?? {}).flatMap((name) => siblings.get(name)?.folder ?? []);
const hasTests = ({ folder }) => sourcesIn(`${folder}/test`).length > 0;

function rangesOf(names, { folder, manifest }) {
  const known = {
    ...manifest.devDependencies,
    ...manifest.dependencies,
    ...root.devDependencies,
    ...root.dependencies,
  };
  const ranges = [...new Set(names)]
    .filter((name) => name !== manifest.name)
    .sort((left, right) => left.localeCompare(right, 'en'))
    .map((name) => [name, siblings.has(name) ? root.version : known[name]]);
  for (const [name, range] of ranges)
    if (!range) faults.push(`${folder} imports ${name}, which no package.json names`);
  return ranges.length > 0 ? Object.fromEntries(ranges) : undefined;
}

function withDependencies(name) {
  const { dependencies = {} } = readJson(`${siblings.get(name).folder}/package.json`);
  return [
    name,
    ...Object.keys(dependencies)
      .filter((each) => siblings.has(each))
      .flatMap(withDependencies),
  ];
}

/** No registry has the siblings, so their tarballs must be installed in the same command. */
function expectInstallLine({ folder, manifest }) {
  const file = `${folder}/README.md`;
  if (!existsSync(file)) return faults.push(`${file} is missing`);
  const names = [...new Set(withDependencies(manifest.name))].map((name) => siblings.get(name).name);
  const tarballs = `./ovnkeeper-${names.length > 1 ? `{${names.join()}}` : names[0]}-${root.version}.tgz`;
  const line = `Install: \`npm install ${tarballs}\`, after \`npm pack --workspace=packages\` in a clone.`;
  const text = readFileSync(file, 'utf8').replace(/^(.*\n\n)(Install: .*\n\n)?/, `$1${line}\n\n`);
  expectText(file, text, 'lacks its install line');
}

function checkWorkspace(workspace) {
  const { top, folder, manifest } = workspace;
  const needed = packagesImportedIn(`${folder}/src`);
  // A command is run, not imported. React is imported by compiled JSX.
  const notImported = (ranges) =>
    Object.keys(ranges ?? {}).filter((name) => siblings.get(name)?.top === 'apps' || name === 'react');
  const dependencies = rangesOf([...needed, ...notImported(manifest.dependencies)], workspace);
  const devDependencies = rangesOf(
    [...packagesImportedIn(`${folder}/test`), ...notImported(manifest.devDependencies)].filter(
      (name) => !dependencies?.[name],
    ),
    workspace,
  );
  const library = {
    main: ES_MODULE.default,
    types: ES_MODULE.types,
    exports: {
      ...manifest.exports,
      '.': { require: { types: './index.d.cts', default: './index.cjs' }, ...ES_MODULE },
    },
    files: [...new Set([...(manifest.files ?? []), 'dist/src', ...Object.keys(FOR_COMMONJS)])],
  };
  const test = hasTests(workspace) ? { test: 'node ../../tools/test.mjs --workspace' } : {};
  const { version, license, type, engines } = root;
  expectFields(`${folder}/package.json`, () => ({
    version,
    license,
    type,
    engines,
    ...(top === 'tools' && { private: true }),
    ...(top === 'packages' && library),
    scripts: { ...manifest.scripts, build: top === 'apps' ? BUILD_COMMAND : 'tsc -b', ...test },
    dependencies,
    devDependencies,
  }));

  expectReferences(`${folder}/tsconfig.json`, foldersOf(dependencies), {
    extends: '../../tsconfig.base.json',
  });
  if (hasTests(workspace)) {
    const references = [folder, ...foldersOf(devDependencies)];
    expectReferences(`${folder}/test/tsconfig.json`, references, { extends: '../../../tsconfig.test.json' });
  }
  if (top !== 'tools') expectText(`${folder}/LICENSE`, readFileSync('LICENSE', 'utf8'));
  if (top === 'packages')
    for (const [name, text] of Object.entries(FOR_COMMONJS)) expectText(`${folder}/${name}`, text);
}

for (const workspace of workspaces) checkWorkspace(workspace);
for (const workspace of workspaces) if (workspace.top === 'packages') expectInstallLine(workspace);
const folders = (some) => some.map(({ folder }) => folder);
expectReferences('tsconfig.json', folders(workspaces.filter(({ top }) => top !== 'tools')));
expectReferences('tsconfig.all.json', [
  ...folders(workspaces),
  ...folders(workspaces.filter(hasTests)).map((folder) => `${folder}/test`),
]);
if (write) console.log('If a dependency has changed, run: npm install');
report(faults);
