import { spawnSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';

/** Set for the isolated run, to the network namespace that it was started from. */
const MACHINE_NAMESPACE = 'OVNKEEPER_MACHINE_NETNS';

// When the first process of the PID namespace ends, the kernel ends every daemon in it.
const UNSHARE = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];

// A private /run hides the machine's own named namespaces and daemon sockets; /dev/log is hidden too.
const SET_UP = `
  set -e
  mount -t tmpfs -o mode=755 none /run
  mkdir /run/netns
  if [ -e /dev/log ]; then mount --bind /dev/null /dev/log; fi
  ip link set dev lo up`;

const PROBE = `
  for program in ovs-vswitchd ovn-controller ovn-northd haproxy ethtool iptables nsenter curl ping; do
    command -v $program >/dev/null || { echo "$program is not installed" >&2; exit 1; }
  done
  ip netns add probe
  ip link add name probe0 type veth peer name probe1
  ip tuntap add dev probe2 mode tap`;

function ownNetworkNamespace(): string {
  return readlinkSync('/proc/self/ns/net');
}

function isIsolated(): boolean {
  const machine = process.env[MACHINE_NAMESPACE];
  return machine !== undefined && machine !== ownNetworkNamespace();
}

/** Throws unless this process runs in the namespaces that `isolate` made. */
export function assertIsolated(): void {
  if (!isIsolated()) throw new Error('refusing to touch the network of this machine: call isolate() first');
}

/**
 * Runs the present program again in network, mount and PID namespaces of its own, with loopback and no
 * uplink, and exits with its status. Call it first, before any server is started or test declared.
 *
 * It returns only in the isolated run (`false`), or where the machine cannot isolate (the reason):
 *
 *     const skip = isolate();
 *     await t.test('a port comes up', { skip }, async (t) => {});
 */
export function isolate(): string | false {
  if (isIsolated()) return false;
  const env = {
    // tap allows a file that is run by hand only 30 seconds.
    TAP_TIMEOUT: '600',
    ...process.env,
    PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
    [MACHINE_NAMESPACE]: ownNetworkNamespace(),
  };
  const probe = spawnSync('unshare', [...UNSHARE, 'sh', '-c', SET_UP + PROBE], { env, encoding: 'utf8' });
  if (probe.status !== 0) {
    const reason = probe.error?.message ?? probe.stderr.trim().split('\n')[0];
    return `cannot build an isolated network (it takes root): ${reason}`;
  }

  // The shell stays as the first process, to reap daemons that detach.
  const script = `${SET_UP}\n"$@"\nexit $?`;
  const program = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { status } = spawnSync(
    'setpriv',
    ['--pdeathsig', 'KILL', 'unshare', ...UNSHARE, 'sh', '-c', script, 'sh', ...program],
    { env, stdio: 'inherit' },
  );
  process.exit(status ?? 1);
}
