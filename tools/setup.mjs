// Gets a fresh clone ready: npm packages, Debian packages and the build. It starts no system service.
// usage: setup.mjs [demo | test | lint | bench | interop]
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Debian packages, each with a program or file that shows it is there. */
const FOR_DEMO = {
  'openvswitch-common': 'ovsdb-server',
  'mariadb-server-core': 'mariadbd',
  'mariadb-client-core': 'mariadb',
  'util-linux': 'setpriv',
};
const FOR_TESTS = {
  ...FOR_DEMO,
  'mariadb-client': 'mariadb-dump',
  'ovn-central': 'ovn-northd',
  'ovn-host': 'ovn-controller',
  'openvswitch-switch': '/usr/share/openvswitch/vswitch.ovsschema',
  'rabbitmq-server': '/usr/lib/rabbitmq/bin/rabbitmq-server',
  haproxy: 'haproxy',
  iproute2: 'ip',
  iptables: 'iptables',
  ethtool: 'ethtool',
  'iputils-ping': 'ping',
  curl: 'curl',
  openssl: 'openssl',
  time: 'time',
  prometheus: 'promtool',
};
const FOR_LINT = { shellcheck: 'shellcheck', pyflakes3: 'pyflakes3' };

// Without a peer, only what needs it is left out.
const FOR_UPSTREAM = { mmdebstrap: 'mmdebstrap', python3: 'python3' };
const PYTHON = '/usr/lib/python3/dist-packages';
const PEERS = {
  bench: {
    ...FOR_UPSTREAM,
    'python3-openvswitch': `${PYTHON}/ovs`,
    'python3-ovsdbapp': `${PYTHON}/ovsdbapp`,
  },
  interop: {
    ...FOR_UPSTREAM,
    'galera-4': '/usr/lib/galera/libgalera_smm.so',
    lintian: 'lintian',
    'python3-keystone': 'keystone-manage',
    'python3-placement': 'placement-manage',
    'python3-pymysql': `${PYTHON}/pymysql`,
  },
};

// policy-rc.d keeps the packages from starting their services now, and `disable` from doing so at boot.
const INSTALL = `
  set -e
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    printf '#!/bin/sh\\nexit 101\\n' > $policy && chmod +x $policy
    trap 'rm -f $policy' EXIT
    trap 'exit 1' INT TERM
  fi
  enabled() { ls /etc/systemd/system/*.target.wants 2>/dev/null | grep -E '[.](service|socket)$' || true; }
  before=$(enabled)
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  for unit in $(enabled); do
    echo "$before" | grep -qxF "$unit" || systemctl disable --quiet "$unit" 2>/dev/null || true
  done`;

function isInstalled(programOrFile) {
  if (isAbsolute(programOrFile)) return existsSync(programOrFile);
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return folders.some((folder) => existsSync(join(folder, programOrFile)));
}

function asRoot() {
  if (process.getuid?.() === 0) return [];
  return spawnSync('sudo', ['-n', 'true']).status === 0 ? ['sudo', '-n'] : undefined;
}

/** Whether all are there afterwards. */
function installDebianPackages(needs) {
  const missing = () => Object.keys(needs).filter((name) => !isInstalled(needs[name]));
  const prefix = missing().length > 0 && isInstalled('apt-get') && asRoot();
  if (prefix) {
    console.log(`Installing Debian packages: ${missing().join(' ')}`);
    const [command, ...args] = [...prefix, 'sh', '-c', INSTALL, 'install', ...missing()];
    spawnSync(command, args, { stdio: ['ignore', 'ignore', 'inherit'] });
  }
  if (missing().length > 0) {
    console.error(`These Debian packages are missing, and could not be installed: ${missing().join(' ')}`);
    console.error(`As root, run: apt-get install --no-install-recommends ${missing().join(' ')}`);
  }
  return missing().length === 0;
}

function installNpmPackages() {
  const installed = statSync('node_modules/.package-lock.json', { throwIfNoEntry: false });
  if (
    installed &&
    installed.mtimeMs >= statSync('package-lock.json').mtimeMs &&
    existsSync('node_modules/tap')
  )
    return;
  console.log('Installing npm packages');
  execFileSync('npm', ['ci', '--include=dev', '--loglevel=error'], { stdio: 'inherit' });
}

function installFromCondaForge(peer, prefix, ...packages) {
  if (!isInstalled('micromamba'))
    return console.error(`${peer} comes from conda-forge, and micromamba is not installed.`);
  console.log(`Installing ${peer} in ${prefix}`);
  const create = [
    'create',
    '--yes',
    '--quiet',
    '--override-channels',
    '--channel=conda-forge',
    `--prefix=${prefix}`,
  ];
  if (spawnSync('micromamba', [...create, ...packages], { stdio: 'inherit' }).status !== 0)
    console.error(`${peer} could not be installed.`);
}

/** A peer that a variable names is the user's own, and is left alone. */
async function setUpPeers(purpose) {
  const { env } = process;
  const {
    mySql,
    olderSuites,
    otherNode,
    peerCache,
    referenceScript,
    STACK_SUITE,
    withoutReference,
    withoutSuite,
  } = await import('@ovnkeeper/testbed');
  installDebianPackages(PEERS[purpose]);
  if (
    withoutReference &&
    (!referenceScript || spawnSync(referenceScript, ['build'], { stdio: 'inherit' }).status !== 0)
  )
    console.error(withoutReference);
  if (purpose !== 'interop') return;
  for (const suite of referenceScript
    ? [...Object.values(olderSuites), STACK_SUITE].filter(withoutSuite)
    : []) {
    const own = { ...env, NEUTRON_REF_SUITE: suite, NEUTRON_REF_DIR: '', NEUTRON_REF_ROOT: '' };
    if (spawnSync(referenceScript, ['build'], { stdio: 'inherit', env: own }).status !== 0)
      console.error(withoutSuite(suite));
  }
  if (mySql.skip && !env.MYSQL_PREFIX)
    installFromCondaForge('MySQL', mySql.prefix, 'mysql-server', 'mysql-client');
  if (otherNode.skip && !env.OTHER_NODE)
    installFromCondaForge('Node 24', join(peerCache, 'node'), 'nodejs=24');
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const purpose = process.argv[2] ?? 'test';
if (!installDebianPackages({ demo: FOR_DEMO, lint: FOR_LINT }[purpose] ?? FOR_TESTS)) process.exit(1);
installNpmPackages();
const project = purpose === 'demo' ? ['.', 'tools/demo'] : ['tsconfig.all.json'];
process.exitCode = spawnSync('node_modules/.bin/tsc', ['-b', ...project], { stdio: 'inherit' }).status ?? 1;
if (process.exitCode === 0) await import('./bundle.mjs');
if (process.exitCode === 0 && purpose in PEERS) await setUpPeers(purpose);
