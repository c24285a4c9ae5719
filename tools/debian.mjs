// Makes dist/ovnkeeper_VERSION_all.deb from a checkout that is built: the commands, their units and the manual.
// It needs dpkg-deb, and not root. dist/debian is left with the package's files.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { readJson, workspacesIn } from './lib/workspaces.mjs';

const STAGE = 'dist/debian';
const LIB = 'usr/lib/ovnkeeper';
const DOC = 'usr/share/doc/ovnkeeper';

const { version, description, engines, files: shipped } = readJson('package.json');
const date = new Date(process.env.SOURCE_DATE_EPOCH ? process.env.SOURCE_DATE_EPOCH * 1000 : Date.now());
const maintainer = `${process.env.DEBFULLNAME ?? 'ovnkeeper'} <${process.env.DEBEMAIL ?? 'ovnkeeper@example.org'}>`;

function staged(path) {
  fs.mkdirSync(dirname(join(STAGE, path)), { recursive: true });
  return join(STAGE, path);
}
const write = (path, content, mode = 0o644) => fs.writeFileSync(staged(path), content, { mode });
const writeZipped = (path, text) => write(`${path}.gz`, gzipSync(text, { level: 9 }));
const copy = (from, to, mode) => write(to, fs.readFileSync(from), mode);
const filesIn = (path) =>
  fs.lstatSync(path).isDirectory()
    ? fs.readdirSync(path).flatMap((name) => filesIn(join(path, name)))
    : [path];

function manualPage(command, { description: summary }, program) {
  const escaped = (text) => text.replaceAll('\\', '\\e').replaceAll('-', '\\-').replace(/^[.']/gm, '\\&$&');
  const help = execFileSync(process.execPath, [program, '--help'], { encoding: 'utf8' });
  return `.TH ${command.toUpperCase()} 1 "${date.toISOString().slice(0, 10)}" "ovnkeeper ${version}"
.SH NAME
${command} \\- ${escaped(summary.replace(/^\S+: /, ''))}
.SH USAGE
.nf
${escaped(help)}.fi
.SH SEE ALSO
The manual starts at /${DOC}/README.md.
`;
}

function addCommands() {
  write(`${LIB}/package.json`, '{ "type": "module" }\n');
  const licences = new Set();
  for (const { name, folder, manifest } of workspacesIn('apps')) {
    for (const file of filesIn(`${folder}/dist/bundle`).filter((each) => /\.(c?js|json|lines)$/.test(each)))
      copy(file, join(LIB, name, relative(folder, file)));
    for (const licence of fs
      .readFileSync(`${folder}/dist/bundle/THIRD-PARTY-LICENSES`, 'utf8')
      .split(/^(?=== )/m))
      licences.add(licence.trim());
    for (const [command, path] of Object.entries(manifest.bin)) {
      copy(join(folder, path), join(LIB, name, path), 0o755);
      fs.symlinkSync(relative('usr/bin', join(LIB, name, path)), staged(`usr/bin/${command}`));
      writeZipped(`usr/share/man/man1/${command}.1`, manualPage(command, manifest, join(folder, path)));
    }
  }
  write(`${DOC}/THIRD-PARTY-LICENSES`, `${[...licences].join('\n\n')}\n`);
}

/** What the npm tarball has beside its code, in the same places, so that the links work. */
function addManual() {
  const readmes = (pattern) => workspacesIn('packages').map(({ name }) => pattern.replace('*', name));
  const paths = shipped.flatMap((path) => (path === 'lib' ? [] : path.includes('*') ? readmes(path) : path));
  for (const file of ['README.md', ...paths].flatMap(filesIn))
    if (!file.startsWith('deploy/debian/')) copy(file, join(DOC, file));
  fs.symlinkSync('../../common-licenses/Apache-2.0', staged(`${DOC}/LICENSE`));
  copy('deploy/debian/copyright', `${DOC}/copyright`);
  const signature = ` -- ${maintainer}  ${date.toUTCString().replace('GMT', '+0000')}`;
  writeZipped(
    `${DOC}/changelog`,
    `ovnkeeper (${version}) unstable; urgency=medium\n\n  * Release ${version}.\n\n${signature}\n`,
  );
}

function addControlFiles() {
  const files = filesIn(STAGE).filter((file) => fs.lstatSync(file).isFile());
  const kilobytes = files.reduce((sum, file) => sum + Math.ceil(fs.statSync(file).size / 1024), 0);
  const sums = execFileSync(
    'md5sum',
    files.map((file) => relative(STAGE, file)),
    { cwd: STAGE },
  );
  write('DEBIAN/md5sums', sums);
  for (const script of ['postinst', 'prerm', 'postrm'])
    copy(`deploy/debian/${script}`, `DEBIAN/${script}`, 0o755);
  // The agent's and the rehearsals' programs are only suggested: Debian's haproxy starts a service.
  write(
    'DEBIAN/control',
    `Package: ovnkeeper
Version: ${version}
Architecture: all
Maintainer: ${maintainer}
Installed-Size: ${kilobytes}
Depends: nodejs (>= ${engines.node.replace('>=', '')}), ca-certificates
Suggests: ethtool, haproxy (>= 2.4), iproute2, mariadb-client-core, mariadb-server-core, openvswitch-common
Section: net
Priority: optional
Description: sync, server and metadata agent for Neutron with OVN
 ${description}:
 it audits and repairs OVN, serves its events, and gives instances their
 metadata. No service is enabled or started by installing it.
`,
  );
}

process.umask(0o022);
fs.rmSync(STAGE, { recursive: true, force: true });
addCommands();
for (const unit of fs.readdirSync('deploy').filter((name) => /\.(service|timer)$/.test(name)))
  copy(`deploy/${unit}`, `usr/lib/systemd/system/${unit}`);
addManual();
addControlFiles();
const file = `dist/ovnkeeper_${version}_all.deb`;
execFileSync('dpkg-deb', ['--root-owner-group', '-Zxz', '--build', STAGE, file]);
console.log(file);
