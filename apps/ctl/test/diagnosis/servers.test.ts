// The checks of OVN's servers themselves: their cluster, and their certificates.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkCloud, checkCodes, Inspector } from '@ovnkeeper/diagnosis';
import { defaultSettings, type SettingsOverrides } from '@ovnkeeper/neutron';
import {
  CertificateAuthority,
  freePort,
  installedSchemas,
  output,
  OvsdbCluster,
  OvsdbServer,
  ovsdbTlsArgs,
  repositoryRoot,
  Sandbox,
  waitFor,
} from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const absent = `unix:${sandbox.path('absent')}`;

async function check({ ovn, ...overrides }: SettingsOverrides) {
  const settings = defaultSettings({
    ...overrides,
    ovn: { ovn_nb_connection: [absent], ovn_sb_connection: [absent], ...ovn },
  });
  const away = () => Promise.reject(new Error('it is away'));
  const report = await checkCloud(new Inspector({ settings, db: away, nb: away, sb: away, cloud: away }));
  const own = report.findings.filter(({ code }) => code !== 'database-unreachable');
  return { ...report, own, codes: own.map(({ code }) => code) };
}

await t.test('a cluster that loses one member, and then its majority', async (t) => {
  const cluster = await OvsdbCluster.start(Sandbox.for(t), { schema: installedSchemas.northbound });
  const overrides = { ovn: { ovn_nb_connection: cluster.remotes.split(',') } };
  t.match(await check(overrides), { own: { length: 0 }, passed: ['clusters'] });

  const [first, second] = await cluster.followers();
  await first?.process?.stop('SIGKILL');
  t.match((await check(overrides)).own, {
    length: 1,
    0: {
      code: 'raft-member-down',
      message: `1 of the 3 servers of the NB cluster cannot be used: ${first?.remote}`,
    },
  });

  await second?.process?.stop('SIGKILL');
  const report = await waitFor('the leader to notice', async () => {
    const latest = await check(overrides);
    return latest.codes.includes('raft-no-majority') && latest;
  });
  t.same(
    report.findings.filter(({ resource }) => resource === 'database:nb').map(({ code }) => code),
    ['raft-no-majority'],
  );
});

await t.test('servers that are in different clusters', async (t) => {
  const remotes: string[] = [];
  for (const name of ['one', 'other']) {
    const [file, socket] = [sandbox.path(`${name}.db`), sandbox.path(`${name}.sock`)];
    await output('ovsdb-tool', ['create-cluster', file, installedSchemas.northbound, `unix:${file}.raft`]);
    const server = sandbox.spawn('ovsdb-server', [file, `--remote=punix:${socket}`, `--unixctl=${file}.ctl`]);
    t.teardown(() => server.stop());
    remotes.push(`unix:${socket}`);
  }
  const { own } = await waitFor('both to serve', async () => {
    const report = await check({ ovn: { ovn_nb_connection: remotes } });
    return report.readings.members.filter(({ up }) => up).length === 2 && report;
  });
  t.match(own, { length: 1, 0: { code: 'raft-split', message: /one.sock is in \w{8}, .*other.sock is in/ } });
});

await t.test('a check that ends in an error is a finding, and no pass', async (t) => {
  const settings = defaultSettings({ ovn: { ovn_nb_connection: [absent], ovn_sb_connection: [absent] } });
  const away = () => Promise.reject(new Error('it is away'));
  const db = async () =>
    ({
      selectFrom: () => {
        throw new Error('SQL has hung up');
      },
    }) as never;
  const report = await checkCloud(new Inspector({ settings, db, nb: away, sb: away, cloud: away }));
  t.match(report.findings.at(-1), { code: 'check-failed', message: /agents failed: SQL has hung up/ });
  t.ok(report.skipped.some(({ check: name }) => name === 'agents') && !report.passed.includes('agents'));
});

await t.test('certificates in the settings, and those that a server presents', async (t) => {
  const ca = await CertificateAuthority.create(sandbox);
  const [ours, theirs, port] = [await ca.issue('client'), await ca.issue('server'), await freePort()];
  await OvsdbServer.start(
    Sandbox.for(t),
    { schema: installedSchemas.northbound },
    ovsdbTlsArgs(theirs, port),
  );
  const remote = `ssl:127.0.0.1:${port}`;
  const ovn = {
    ovn_nb_connection: [remote],
    ovn_nb_private_key: ours.keyFile,
    ovn_nb_certificate: ours.certFile,
    ovn_nb_ca_cert: ours.caFile,
  };

  const { own } = await check({ ovn });
  t.same(
    own.map(({ code, resource }) => `${code} ${resource}`).sort(),
    [ours.certFile, ours.caFile, remote].map((source) => `certificate-expiring certificate:${source}`).sort(),
  );
  const ovnkeeper = { certificate_warning_days: 1 };
  t.match(await check({ ovn, ovnkeeper }), { own: { length: 0 }, passed: ['clusters', 'certificates'] });

  const [ended, junk] = [sandbox.path('ended.pem'), sandbox.path('junk.pem')];
  await output('openssl', [
    'x509',
    '-in',
    ours.certFile,
    '-signkey',
    ours.keyFile,
    '-days',
    '0',
    '-out',
    ended,
  ]);
  writeFileSync(junk, 'junk');
  t.same((await check({ ovnkeeper, nova: { certfile: ended, cafile: junk } })).codes, [
    'certificate-expired',
    'certificate-unreadable',
  ]);

  const unseen = await check({
    ovnkeeper,
    ovn: { ...ovn, ovn_nb_connection: [`ssl:127.0.0.1:${await freePort()}`] },
  });
  t.notOk(unseen.passed.includes('certificates'));
  t.match(unseen.skipped[0], { check: 'certificates', reason: /was not seen/ });
});

await t.test('the manual lists every code', async (t) => {
  const page = readFileSync(join(repositoryRoot, 'docs/check.md'), 'utf8');
  t.same(
    checkCodes.filter((code) => !page.includes(`\`${code}\``)),
    [],
  );
});
