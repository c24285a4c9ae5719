import { execFileSync, spawnSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:https';
import { relative } from 'node:path';
import {
  bin,
  CertificateAuthority,
  freePort,
  isolate,
  METADATA_URLS,
  MetadataNova,
  MetadataRig,
  NetworkNamespace,
  repositoryRoot,
  Sandbox,
  waitFor,
  type Overrides,
  type Process,
} from '@ovnkeeper/testbed';
import t from 'tap';

const skip = isolate();
/** Stands for the user and group `neutron`. */
const NEUTRON = 54321;
/** What the unit of release 0.1.0 grants. An operator who upgrades may keep that file. */
const RELEASED =
  'CAP_DAC_OVERRIDE CAP_KILL CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_SETGID CAP_SETUID CAP_SYS_ADMIN';
const capabilities = `-all,${RELEASED.toLowerCase().replaceAll('cap_', '+').replaceAll(' ', ',')}`;
const AS_THE_UNIT = [
  ...`setpriv --reuid=${NEUTRON} --regid=${NEUTRON} --groups=${NEUTRON} --no-new-privs`.split(' '),
  ...['bounding-set', 'inh-caps', 'ambient-caps'].map((set) => `--${set}=${capabilities}`),
];
const WITHOUT_SETUID = ['env', 'NODE_OPTIONS=--import=data:text/javascript,process.seteuid=()=>{throw(0)}'];

const canNodeChangeUser =
  spawnSync(process.execPath, ['-e', 'process.seteuid(process.geteuid())']).status === 0;

const statusOf = (pid: number) =>
  Object.fromEntries(
    readFileSync(`/proc/${pid}/status`, 'utf8')
      .split('\n')
      .map((line) => line.split(':').map((part) => part.trim())),
  );
const uidOf = (pid: number) => Number.parseInt(statusOf(pid).Uid);
const commandOf = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, 'utf8');
const hasEnded = (pid: number) => !existsSync(`/proc/${pid}`);

/** Those of the paths that pass `test` for the process' user and group. */
function passing(pid: number, test: '-w' | '-r', paths: string[]): string[] {
  const { Uid, Gid } = statusOf(pid);
  const script = `for path; do if [ ${test} "$path" ]; then echo "$path"; fi; done`;
  const user = { uid: Number.parseInt(Uid), gid: Number.parseInt(Gid), encoding: 'utf8' } as const;
  return execFileSync('sh', ['-c', script, 'sh', ...paths], user)
    .split('\n')
    .filter(Boolean);
}

await t.test('the unit grants what it did when it was released', async (t) => {
  const unit = readFileSync(`${repositoryRoot}deploy/ovnkeeper-metadata-agent.service`, 'utf8');
  t.match(unit, `\nCapabilityBoundingSet=${RELEASED}\nAmbientCapabilities=${RELEASED}\n`);
});

await t.test('what reads requests has no privileges', { skip }, async (t) => {
  const sandbox = Sandbox.for(t);
  const rig = await MetadataRig.start(sandbox);
  const { host } = rig;
  const network = await rig.addNetwork(['192.0.2.2/24']);
  const instance = await rig.boot(network, ['192.0.2.5/24']);
  const ask = () => instance.vm.fetch(METADATA_URLS[4]);
  const listen = await freePort();
  const get = (route: string) => fetch(`http://127.0.0.1:${listen}${route}`);

  // As distributions leave Neutron's directory.
  chownSync(host.statePath, NEUTRON, NEUTRON);
  chmodSync(host.statePath, 0o750);

  // Node, the code and the certificates lie as under /root. This /run is the test's own, and ends with it.
  const home = '/run/home';
  mkdirSync(home, 0o700);
  mkdirSync(`${home}/code`);
  writeFileSync(`${home}/node`, '');
  execFileSync('mount', ['--bind', '-o', 'ro', repositoryRoot, `${home}/code`]);
  execFileSync('mount', ['--bind', '-o', 'ro', process.execPath, `${home}/node`]);
  const command: string[] = [
    `${home}/node`,
    `${home}/code/${relative(repositoryRoot, bin('ovnkeeper-metadata-agent'))}`,
  ];

  const ca = await CertificateAuthority.create(sandbox);
  const stranger = await CertificateAuthority.create(sandbox);
  const [server, client] = [await ca.issue('nova', 'IP:127.0.0.1'), await ca.issue('client')];
  const [key, cert, trusted] = [server.keyFile, server.certFile, ca.certFile].map((file) =>
    readFileSync(file),
  );
  const nova = await MetadataNova.start(sandbox, createServer({ key, cert, ca: trusted, requestCert: true }));
  const tlsFiles = { ca: ca.certFile, cert: client.certFile, key: client.keyFile };
  for (const [name, file] of Object.entries(tlsFiles)) copyFileSync(file, `${home}/${name}`);

  let agent: Process;
  const proxyPid = () =>
    readFileSync(`/proc/${agent.pid}/task/${agent.pid}/children`, 'utf8')
      .split(' ')
      .map(Number)
      .find((pid) => pid > 0 && !hasEnded(pid) && commandOf(pid).includes('proxy-main'))!;
  // haproxy answers 503 until the agent has made the socket anew, which it does before it starts a proxy.
  const replaceProxy = async () => {
    const proxy = proxyPid();
    process.kill(proxy, 'SIGKILL');
    await waitFor('another proxy', () => hasEnded(proxy) && proxyPid() !== undefined);
  };
  const spawn = async (wrapper: string[], overrides: Overrides = {}) => {
    await agent?.stop();
    const [program, ...args] = [...wrapper, ...command];
    const settings = host.configArgs({
      'ovnkeeper.listen': listen,
      'DEFAULT.nova_metadata_protocol': 'https',
      'DEFAULT.nova_metadata_port': nova.port,
      'DEFAULT.auth_ca_cert': `${home}/ca`,
      'DEFAULT.nova_client_cert': `${home}/cert`,
      'DEFAULT.nova_client_priv_key': `${home}/key`,
      ...overrides,
    });
    agent = sandbox.spawn(...NetworkNamespace.outer.command(program!, [...args, ...settings]));
  };
  const start = async (wrapper: string[], overrides: Overrides = {}) => {
    await spawn(wrapper, overrides);
    await waitFor('the network', () => agent.stderr.includes('serving a network') || !agent.running);
    if (!agent.running) throw new Error(agent.stderr);
  };

  for (const [how, wrapper] of Object.entries({
    'as root': [],
    "with the unit's capabilities": AS_THE_UNIT,
    "on a Node that cannot change its user, as Debian 13's": [...AS_THE_UNIT, ...WITHOUT_SETUID],
  })) {
    await t.test(how, async (t) => {
      await agent?.stop();
      // Each makes everything itself.
      spawnSync('ip', ['netns', 'delete', network.namespace.name!]);
      await start(wrapper, { 'DEFAULT.metadata_proxy_socket_mode': 'user' });
      t.equal(await instance.served(), instance.id);

      const pids = { proxy: proxyPid(), haproxy: host.haproxyPid(network.id)! };
      const [ownDirectory] = readdirSync('/run').filter((name) => name.startsWith('ovnkeeper-metadata-'));
      const found = execFileSync('find', [host.statePath, `/run/${ownDirectory}`, '/run/netns']);
      const paths = [...String(found).trim().split('\n'), '/run', home, ...command];
      t.ok(paths.includes(host.configFile(network.id)));
      for (const [name, pid] of Object.entries(pids)) {
        const [id, none] = [uidOf(pid), '0000000000000000'];
        t.notOk([0, NEUTRON, 65534].includes(id), `${name} has a user of its own`);
        const ids = [id, id, id, id].join('\t');
        t.has(statusOf(pid), { Uid: ids, Gid: ids, Groups: '', NoNewPrivs: '1' }, name);
        t.has(statusOf(pid), { CapInh: none, CapPrm: none, CapEff: none, CapAmb: none }, name);
        const writable = name === 'haproxy' ? [`/run/${ownDirectory}/proxy`] : [];
        t.strictSame(passing(pid, '-w', paths), writable, `what ${name} can write`);
        t.strictSame(passing(pid, '-r', [...command, `${home}/key`]), []);
      }
      t.not(uidOf(pids.proxy), uidOf(pids.haproxy));
      t.equal(readlinkSync(`/proc/${pids.proxy}/cwd`), '/');
      if (how.includes('Debian')) t.match(commandOf(pids.proxy), '/proc/self/cwd/');
      const open = readdirSync(`/proc/${pids.proxy}/fd`).map((fd) =>
        readlinkSync(`/proc/${pids.proxy}/fd/${fd}`),
      );
      t.strictSame(
        open.filter((target) => !/^(socket:|pipe:|anon_inode:|\/dev\/null$)/.test(target)),
        [],
        'the proxy holds no file open',
      );
      t.notMatch(commandOf(pids.proxy) + readFileSync(`/proc/${pids.proxy}/environ`), MetadataNova.secret);
      t.notMatch(agent.stderr, /WARNING|ERROR/);

      await replaceProxy();
      await waitFor('the agent to notice', () => /the proxy has ended.*SIGKILL/.test(agent.stderr));
      t.strictSame(
        await ask(),
        { status: 200, body: instance.id },
        'the next request waits for the new proxy',
      );
      t.equal(uidOf(proxyPid()), 65529);

      const before = await rig.partsOf(network);
      for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
        const proxy = proxyPid();
        await agent.stop(signal);
        await waitFor(`the proxy to end after the agent's ${signal}`, () => hasEnded(proxy));
        t.equal(existsSync(host.socket), signal === 'SIGKILL');
        await start(wrapper);
      }
      t.strictSame(await rig.partsOf(network), before, 'a restart adopts');
    });
  }

  await t.test('a scrape counts every answer, and a dead proxy takes none of those along', async (t) => {
    const count = async () =>
      /requests_total\{status="200"\} (\d+)/.exec(await (await get('/metrics')).text())?.[1];
    await ask();
    t.equal(await count(), '1');
    await replaceProxy();
    await ask();
    t.equal(await count(), '2');
  });

  await t.test('certificates are rotated in place, and trouble with them reaches the log', async (t) => {
    // Only a plain GET may use a connection that is already open.
    const post = async () => (await instance.vm.fetch(METADATA_URLS[4], '-d', 'x')).status;
    copyFileSync(stranger.certFile, `${home}/ca`);
    t.equal(await post(), 503);
    rmSync(`${home}/ca`);
    t.equal(await post(), 503);
    await waitFor('the cause', () =>
      /refused a metadata request.*TLS files for Nova.*ENOENT/.test(agent.stderr),
    );
    copyFileSync(ca.certFile, `${home}/ca`);
    t.equal(await post(), 200);
  });

  await t.test('it is not ready while no proxy can start, and keeps trying', async (t) => {
    const proxy = proxyPid();
    rmSync(host.socket);
    writeFileSync(host.socket, '');
    process.kill(proxy, 'SIGKILL');
    await waitFor('the complaint', () => /cannot start the proxy.*is not a socket/.test(agent.stderr));
    t.equal((await get('/readyz')).status, 503);
    rmSync(host.socket);
    await waitFor('readiness', async () => (await get('/readyz')).ok);
    t.equal(await instance.served(), instance.id);
  });

  await t.test('a request in flight is answered when the agent stops', async (t) => {
    const arrived = new Promise<() => void>((resolve) => {
      nova.intercept = (_request, response) => resolve(() => response.end('late'));
    });
    const answer = ask();
    const finish = await arrived;
    const stopped = agent.stop();
    await waitFor('the socket to go', () => !existsSync(host.socket));
    finish();
    nova.intercept = undefined;
    t.strictSame(await answer, { status: 200, body: 'late' });
    t.has(await stopped, { status: 0 });
  });

  await t.test("haproxy's user is the operator's to name, with a warning if it is a risk", async (t) => {
    const former = host.haproxyPid(network.id)!;
    await start(AS_THE_UNIT, { 'DEFAULT.metadata_proxy_user': NEUTRON });
    await waitFor('the old haproxy to end', () => hasEnded(former));
    t.equal(await instance.served(), instance.id);
    t.has(statusOf(host.haproxyPid(network.id)!), {
      Uid: `${NEUTRON}\t`.repeat(4).trim(),
      CapPrm: '0'.repeat(16),
    });
    t.match(agent.stderr, 'unset metadata_proxy_user');

    await start(AS_THE_UNIT);
    t.equal(uidOf(host.haproxyPid(network.id)!), 65528, 'such a haproxy is replaced once that is unset');
    t.equal(await instance.served(), instance.id);
    await instance.vm.unplug();
    await waitFor('the network to go', async () => Object.keys(await rig.partsOf(network)).length === 0);
  });

  await t.test('a proxy that cannot shed its privileges serves nobody', async (t) => {
    // With this, a change of user leaves the capabilities as they are.
    await spawn(['setpriv', '--securebits=+no_setuid_fixup']);
    if (canNodeChangeUser) {
      t.match(await agent.finished, { status: 1, stderr: /refusing to serve with privileges: CapPrm/ });
    } else {
      // The user is then changed before Node starts, and starting a program ends the capabilities.
      await waitFor('the agent to be ready', async () => (await get('/readyz')).ok);
      t.has(statusOf(proxyPid()), { CapPrm: '0000000000000000' });
      await agent.stop();
    }
  });

  await t.test('the library alone serves in one process, as released', async (t) => {
    const program = `
      import { loadAgentConfig, MetadataAgent } from '@ovnkeeper/metadata-host';
      const settings = (await loadAgentConfig({ args: process.argv.slice(1) })).values();
      const logger = { debug() {}, info() {}, warn() {}, error: console.error };
      await new MetadataAgent({ settings, logger }).run(new AbortController().signal);`;
    const args = ['--input-type=module', '-e', program, '--', ...host.configArgs()];
    agent = sandbox.spawn(process.execPath, args, { cwd: repositoryRoot });
    const guest = await rig.boot(network, ['192.0.2.6/24']);
    t.equal(await guest.served(), guest.id);
    t.equal(proxyPid(), undefined);
    t.match(readFileSync(host.configFile(network.id), 'utf8'), `server metadata ${host.socket}\n`);
  });

  await t.test("the manual's way back ends each haproxy, and keeps its namespace", async (t) => {
    await agent.stop();
    const haproxy = host.haproxyPid(network.id)!;
    t.notOk(hasEnded(haproxy));
    const manual = readFileSync(`${repositoryRoot}docs/metadata-agent.md`, 'utf8');
    execFileSync('sh', ['-c', /^for namespace in .*/m.exec(manual)![0]]);
    await waitFor('haproxy to end', () => hasEnded(haproxy));
    t.ok((await rig.partsOf(network)).namespace);
  });
});
