// Where the peers of the interop tests and benchmarks are. tools/setup.mjs puts them there.
// Each `skip` and `without...` is a tap `skip` value: false, or why the peer is missing.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/checkout';

const { env } = process;

export const peerCache = join(env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'ovnkeeper');

const lacking = (peer: string, file: string): string | false =>
  !existsSync(file) && `${peer} is not set up: there is no ${file}`;

/** The Debian suites that have older releases of Neutron. */
export const olderSuites = { Zed: 'bookworm', '2025.1': 'trixie', '2026.1': 'forky' } as const;

export function rootOfSuite(suite: string): string {
  return `/var/tmp/neutron-reference${suite === 'sid' ? '' : `-${suite}`}/root`;
}

export const referenceRoot = env.NEUTRON_REF_ROOT ?? rootOfSuite(env.NEUTRON_REF_SUITE ?? 'sid');

/** The command that runs upstream Neutron, whether or not it can here. */
export const referenceScript =
  env.NEUTRON_REFERENCE ?? join(repositoryRoot, 'tools/reference/neutron-reference');

function whyNoReference(): string | false {
  if (!referenceScript) return 'upstream Neutron is switched off: NEUTRON_REFERENCE is empty';
  if (process.getuid?.() !== 0) return 'upstream Neutron runs in a chroot, which takes root';
  return lacking('upstream Neutron', join(referenceRoot, '.built'));
}

export const withoutReference = whyNoReference();
export const referenceCommand = withoutReference ? undefined : referenceScript;

export function withoutSuite(suite: string): string | false {
  return withoutReference || lacking(`the Neutron of Debian ${suite}`, join(rootOfSuite(suite), '.built'));
}

export const withoutOpenStack =
  !env.DEBIAN_OPENSTACK &&
  (lacking('Keystone', '/usr/bin/keystone-manage') || lacking('Placement', '/usr/bin/placement-manage'));

/** The chroot that also has Nova and Tempest. */
export const STACK_SUITE = 'stack';
export const withoutStack =
  withoutReference || withoutOpenStack || lacking('Nova', join(rootOfSuite(STACK_SUITE), '.built'));

const mySqlPrefix = env.MYSQL_PREFIX ?? join(peerCache, 'mysql');
export const mySql = { prefix: mySqlPrefix, skip: lacking('MySQL', join(mySqlPrefix, 'bin/mysqld')) };

const node = env.OTHER_NODE ?? join(peerCache, 'node/bin/node');
export const otherNode = { program: node, skip: lacking('a second Node', node) };
