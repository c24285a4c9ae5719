// A Debian system in a folder, and commands run in it much as a container engine would.
import { output } from '@ovnkeeper/testbed';

export interface Entry {
  /** `UID:GID`. */
  readonly user?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly workdir?: string;
  /** Folders of this machine, by their path inside. */
  readonly mounts?: Readonly<Record<string, string>>;
}

export const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

// Every mount and process ends with the namespaces, so the folder can then be removed.
const UNSHARE = ['--mount', '--propagation=slave', '--pid', '--fork', '--kill-child'];
const ENTER = `
  set -e
  root=$1; shift
  mount --bind "$root" "$root"
  mount -t proc proc "$root/proc"
  mount --rbind /sys "$root/sys"
  mount --rbind /dev "$root/dev"
  while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --rbind "$2" "$root$1"; shift 2; done
  shift
  exec chroot "$root" "$@"`;

/** The program and arguments that run a command in the root. It shares this process's network. */
export function inRoot(root: string, command: readonly string[], entry: Entry = {}): [string, string[]] {
  const { user = '0:0', env, workdir = '/', mounts = {} } = entry;
  const [uid, gid] = user.split(':');
  const asUser = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--pdeathsig=keep'];
  const variables = Object.entries({ PATH, ...env }).map((pair) => pair.join('='));
  const inside = [...asUser, 'env', '-i', `--chdir=${workdir}`, ...variables, ...command];
  return [
    'unshare',
    [...UNSHARE, 'sh', '-c', ENTER, 'sh', root, ...Object.entries(mounts).flat(), '--', ...inside],
  ];
}

/** As small as Debian's own images, and from this machine's mirror. */
export async function makeDebianRoot(suite: string, root: string): Promise<void> {
  const uris = await output('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const mirror = uris.split('\n').find((uri) => /\/debian\/?$/.test(uri));
  if (!mirror) throw new Error("no Debian mirror is in this machine's apt configuration");
  const dateChecks = (await output('apt-config', ['dump'])).match(
    /^Acquire::Check-(Valid-Until|Date) [^;]*/gm,
  );
  const options = (dateChecks ?? []).map((line) => `--aptopt=${line}`);
  await output('mmdebstrap', ['--mode=root', '--variant=apt', ...options, suite, root, mirror]);
}
