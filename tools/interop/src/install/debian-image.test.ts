// The Containerfile's steps in fresh Debian roots, and the Debian package that they make. It needs apt's mirror and
// npm's registry. What is built is the last commit.
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fixture, otherNode, output, repositoryRoot, run, Sandbox, startCloud } from '@ovnkeeper/testbed';
import t from 'tap';
import { build, stage } from './containerfile.js';
import { inRoot, makeDebianRoot, PATH } from './debian-root.js';

const skip = (process.getuid?.() !== 0 && 'a Debian root takes root') || otherNode.skip;

/** Node's image is Debian with Node added. npm has this machine's registry, cache and certificates. */
async function nodeImage(root: string) {
  const npm = async (name: string) => (await output('npm', ['config', 'get', name])).trim();
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  if (certificates) await output('cp', ['-L', certificates, join(root, 'etc/extra-ca.pem')]);
  return {
    root,
    mounts: {
      '/opt/node': dirname(dirname(realpathSync(otherNode.program))),
      '/root/.npm': await npm('cache'),
    },
    env: {
      PATH: `/opt/node/bin:${PATH}`,
      HOME: '/root',
      npm_config_registry: await npm('registry'),
      npm_config_prefer_offline: 'true',
      ...(certificates && { NODE_EXTRA_CA_CERTS: '/etc/extra-ca.pem' }),
    },
  };
}

await t.test('in Debian 13', { skip, timeout: 3_600_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const [builder, host, root, context] = ['builder', 'host', 'image', 'context'].map((name) =>
    sandbox.path(name),
  ) as [string, string, string, string];
  await makeDebianRoot('trixie', root);
  for (const copy of [builder, host]) await output('cp', ['-a', root, copy]);
  await output('git', ['clone', '--quiet', '--depth=1', `file://${repositoryRoot}`, context]);
  await build(stage(/^node:24-trixie-slim AS build$/), await nodeImage(builder), { context });
  const made = join(builder, 'src/dist');
  const deb = readdirSync(made).find((name) => name.endsWith('.deb')) as string;

  await t.test(
    'lintian has no error or warning',
    { skip: !existsSync('/usr/bin/lintian') && 'lintian is not installed' },
    async (t) => {
      t.has(await run('lintian', ['--allow-root', '--fail-on=error,warning', join(made, deb)]), {
        status: 0,
        stdout: '',
      });
    },
  );

  await t.test('the package installs with only what it depends on, audits, and goes', async (t) => {
    const cloudFolder = Sandbox.for(t);
    const cloud = await startCloud(cloudFolder, 'basic');
    const entry = {
      env: { DEBIAN_FRONTEND: 'noninteractive' },
      mounts: { '/mnt': made, [fixture('')]: fixture(''), [cloudFolder.directory]: cloudFolder.directory },
    };
    const onHost = (...command: string[]) => output(...inRoot(host, command, entry));
    await onHost('apt-get', 'update');
    await onHost('apt-get', 'install', '--yes', '--no-install-recommends', `/mnt/${deb}`);
    t.notOk(existsSync(join(host, 'usr/bin/npm')));
    mkdirSync(join(host, 'etc/systemd'), { recursive: true });
    t.equal(await onHost('find', '/etc/systemd', '-name', 'ovnkeeper*'), '', 'no unit is enabled');
    t.match(readFileSync(join(host, 'usr/lib/systemd/system/ovnkeeper-sync.timer'), 'utf8'), 'OnCalendar');
    t.match(readFileSync(join(host, 'usr/share/doc/ovnkeeper/docs/install.md'), 'utf8'), '# Installing');

    const audit = () =>
      run(
        ...inRoot(
          host,
          ['ovnkeeper-sync', ...cloud.configArgs, '--ovn-neutron_sync_mode=log', '--detailed-exitcode'],
          entry,
        ),
      );
    t.has(await audit(), { status: 0, stderr: '' });
    await cloud.nb.transact({ op: 'delete', table: 'Logical_Router', where: [] });
    t.match(await audit(), { status: 3, stdout: /router/ });

    await onHost('dpkg', '--install', `/mnt/${deb}`);
    await onHost('dpkg', '--purge', 'ovnkeeper');
    t.equal(await onHost('find', '/etc', '/usr', '-name', 'ovnkeeper*'), '');
  });

  await t.test("the image runs the Kubernetes example's containers", async (t) => {
    const image = await build(stage(/^debian:trixie-slim$/), { root }, { build: builder });
    t.notMatch(image.user ?? '0:0', /^0:/);
    const program = fileURLToPath(new URL('image-jobs.js', import.meta.url));
    const { status, stdout, stderr } = await run(process.execPath, [program, JSON.stringify(image)]);
    t.equal(status, 0, status === 0 ? 'exit status' : stderr);
    t.match(stdout, 'all three did their jobs');
  });

  await t.test('what the stage for kolla copies is there', async (t) => {
    const sources = stage(/ AS kolla$/).flatMap(
      ([, text]) => /^--from=build (\/src\S+)/.exec(text)?.[1] ?? [],
    );
    t.same(
      sources.map((path) => existsSync(join(builder, path))),
      [true, true],
    );
  });
});
