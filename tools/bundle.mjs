// Bundles each command into its dist/bundle, which is what its bin runs: Node takes three times as long to load
// the hundreds of modules one by one. It follows tsc, and does nothing for a bundle whose inputs are unchanged.
// usage: bundle.mjs [--workspace], for only the command in the current folder
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { compiledSuffix } from './lib/bundle/embedded/run-script.mjs';
import { librariesOf, workspacesIn } from './lib/workspaces.mjs';

const only = process.argv.includes('--workspace') && basename(process.cwd());
if (only) process.chdir('../..');

const scriptsIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(m?js|js\.map)$/.test(name))
    .sort()
    .map((name) => `${folder}/${name}`);

/** Of contents, because nx restores outputs with other times. */
function digestOfInputs(folder) {
  const workspaces = [folder, ...librariesOf(folder).map((name) => name.replace('@ovnkeeper', 'packages'))];
  const hash = createHash('sha256').update(compiledSuffix());
  for (const file of [
    'node_modules/.package-lock.json',
    ...scriptsIn(join(import.meta.dirname, 'lib/bundle')),
    ...workspaces.flatMap((each) => [`${each}/package.json`, ...scriptsIn(`${each}/dist/src`)]),
  ])
    hash.update(basename(file)).update(readFileSync(file));
  return hash.digest('hex');
}

for (const { name, folder } of workspacesIn('apps')) {
  if (only && name !== only) continue;
  const [stamp, digest] = [`${folder}/dist/bundle/.inputs`, digestOfInputs(folder)];
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) continue;
  const { buildBundle } = await import('./lib/bundle/build.mjs');
  await buildBundle(folder).catch((error) => {
    rmSync(`${folder}/dist/bundle`, { recursive: true, force: true });
    throw error;
  });
  writeFileSync(stamp, digest);
}
