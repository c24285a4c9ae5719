// Packs what is published, and checks the tarballs: publint, "Are the types wrong?", licences and links.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { checkPackage, createPackageFromTarballData } from '@arethetypeswrong/core';
import { publint } from 'publint';
import { formatMessage } from 'publint/utils';
import { report, workspacesIn } from './lib/workspaces.mjs';

function pack(...args) {
  const json = execFileSync('npm', ['pack', '--json', '--ignore-scripts', '--loglevel=error', ...args], {
    maxBuffer: 2 ** 28,
  });
  return JSON.parse(json).map((tarball) => ({ ...tarball, paths: tarball.files.map(({ path }) => path) }));
}

/** `mustShip` says which targets must be in the tarball. Others need only be in the checkout. */
function* deadLinks(folder, paths, mustShip) {
  for (const page of paths.filter((path) => path.endsWith('.md') && !path.startsWith('node_modules/'))) {
    const prose = readFileSync(join(folder, page), 'utf8').replace(/^```.*?^```/gms, '');
    for (const [, link] of prose.matchAll(/\]\((?!\w+:)([^)#]+)[^)]*\)/g)) {
      const target = posix.join(posix.dirname(page), link).replace(/\/$/, '');
      const isShipped = paths.some((path) => `${path}/`.startsWith(`${target}/`));
      if (!existsSync(join(folder, target)))
        yield `${join(folder, page)} links to ${link}, which does not exist`;
      else if (mustShip(target) && !isShipped)
        yield `${join(folder, page)} links to ${link}, which is not in its tarball`;
    }
  }
}

async function faultsOf({ top, folder }, { filename, paths }) {
  const bytes = new Uint8Array(readFileSync(join(destination, filename)));
  const { messages, pkg } = await publint({ pack: { tarball: bytes.buffer }, level: 'warning' });
  const faults = messages.map((message) => `publint: ${formatMessage(message, pkg, { color: false })}`);
  if (top === 'packages') {
    const { types, problems = [] } = await checkPackage(createPackageFromTarballData(bytes));
    faults.push(
      ...(types
        ? problems.map((each) => `attw: ${JSON.stringify({ ...each, trace: undefined })}`)
        : ['it has no types']),
    );
  }
  if (!paths.includes('LICENSE')) faults.push('it has no LICENSE');
  return [...faults.map((fault) => `${folder}: ${fault}`), ...deadLinks(folder, paths, () => true)];
}

const published = workspacesIn('packages', 'apps');
const destination = mkdtempSync(join(tmpdir(), 'ovnkeeper-pack-'));
try {
  const tarballs = pack(
    `--pack-destination=${destination}`,
    ...published.map(({ folder }) => `--workspace=${folder}`),
  );
  const faults = [
    ...deadLinks('.', pack('--dry-run')[0].paths, (target) => /\.md$|^deploy|^examples/.test(target)),
  ];
  for (const workspace of published)
    faults.push(
      ...(await faultsOf(
        workspace,
        tarballs.find(({ name }) => name === workspace.manifest.name),
      )),
    );
  report(faults);
} finally {
  rmSync(destination, { recursive: true });
}
