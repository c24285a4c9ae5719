import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import type { Process, Sandbox } from '@ovnkeeper/testing';
import { NetworkNamespace } from '../hosts/network-namespace.js';
import { referenceRoot } from './peers.js';

const JAIL = '/run/upstream';

// These mounts exist only in the isolated run. The chroot is read-only, and shares the named
// namespaces and the sandbox, at the same paths. Adding a namespace makes /run/netns a shared mount.
const MOUNT = `
  root=$1 temporary=$2 sandbox=$3
  ip netns add shared; ip netns delete shared
  mkdir ${JAIL}; mount --bind -o ro "$root" ${JAIL}; cd ${JAIL}
  mount --rbind /dev dev; mount -t proc none proc; mount -t sysfs none sys
  mount -t tmpfs none run; mkdir run/netns; mount --rbind /run/netns run/netns
  mount -t tmpfs none ".$temporary"; mkdir ".$sandbox"; mount --bind "$sandbox" ".$sandbox"`;

/** Where the isolated run can `chroot` to, for upstream's programs. */
export async function upstreamJail(sandbox: Sandbox): Promise<string> {
  if (!existsSync(JAIL))
    await NetworkNamespace.outer.output('sh', '-ec', MOUNT, 'sh', referenceRoot, tmpdir(), sandbox.directory);
  return JAIL;
}

/** Starts one of Neutron's own agents. */
export async function spawnUpstreamAgent(
  sandbox: Sandbox,
  program: 'neutron-ovn-metadata-agent' | 'neutron-ovn-agent',
  configArgs: readonly string[],
): Promise<Process> {
  const env = ['PATH=/usr/local/bin:/usr/sbin:/usr/bin', 'LANG=C.UTF-8', 'PYTHONWARNINGS=ignore'];
  const args = [await upstreamJail(sandbox), '/usr/bin/env', '-i', ...env, program, ...configArgs];
  return sandbox.spawn(...NetworkNamespace.outer.command('chroot', args));
}
