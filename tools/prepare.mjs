// Builds the workspaces and copies them to lib/, so that the root package installs on its own,
// from a tarball or a git URL, with no @ovnkeeper package on any registry.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import { removeStaleOutput, workspacesIn } from './lib/workspaces.mjs';

const run = (command) => execSync(command, { stdio: 'inherit' });

// With -g, npm links the target folder to its throw-away clone and installs nothing in the clone.
if (process.env.npm_config_global === 'true' && process.cwd().includes('git-clone')) {
  const target = `${process.env.npm_config_global_prefix}/lib/node_modules/ovnkeeper`;
  if (fs.existsSync(target) && fs.realpathSync(target) === process.cwd()) {
    fs.unlinkSync(target);
    fs.mkdirSync(target);
  }
}
if (!fs.existsSync('node_modules/typescript')) run('npm ci --global=false --include=dev --ignore-scripts');
run('node_modules/.bin/tsc -b');
run('node tools/bundle.mjs');

fs.rmSync('lib', { recursive: true, force: true });
for (const { name, folder, manifest } of workspacesIn('packages', 'apps')) {
  removeStaleOutput(folder);
  for (const path of manifest.files)
    fs.cpSync(`${folder}/${path}`, `lib/${name}/${path}`, { recursive: true });
}
for (const name of fs.readdirSync('lib', { recursive: true, encoding: 'utf8' })) {
  if (!/\.(js|d\.ts)$/.test(name) || name.includes('/dist/bundle/')) continue;
  const text = fs.readFileSync(`lib/${name}`, 'utf8');
  fs.writeFileSync(
    `lib/${name}`,
    text.replace(/((?:from |import |import\()['"])@ovnkeeper\//g, '$1ovnkeeper/'),
  );
}
