// The three commands, with the shipped extensions and a user's module.
import { writeFileSync } from 'node:fs';
import { bin, run, Sandbox, startCloud, startServer, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(600_000);
const sandbox = Sandbox.for(t);
const cloud = await startCloud(sandbox, 'plugins');
const { nb, sql } = cloud;
const use = (extensions: string) =>
  cloud.configure({
    'ovnkeeper.grace_period': 0,
    'ovnkeeper.revision_poll_interval': 1,
    'ovnkeeper.extensions': extensions,
    'offices.token': 'hunter2hunter2',
  });
const command = (name: string, ...args: string[]) => run(bin(name), [...cloud.configArgs, ...args]);

writeFileSync(
  sandbox.path('offices.mjs'),
  `export default [{
    name: 'offices',
    options: { 'offices.token': { type: 'string', secret: true, help: 'Opens doors.' } },
    tables: [{ table: 'Address_Set', key: (row) => row.name, columns: ['name'],
      unit: ({ name }) => (name.startsWith('office_') ? 'office:' + name.slice(7) : undefined) }],
    kinds: { office: { revisionTypes: ['offices'], load: async () => ({
      ids: () => [],
      project: (id) => ({ rows: [{ table: 'Address_Set', key: 'office_' + id, values: { name: 'office_' + id } }] }),
    }) } },
  }, { name: 'moody', enabled() { throw new Error('no mood'); } }];
  export const controllers = ({ offices }) => [{
    name: 'greeter', runsOn: 'every-server', run: async ({ logger }) => logger.info({ said: offices.token }, 'hello'),
  }];`,
);

await t.test('a module that cannot be loaded is a clear error', async (t) => {
  writeFileSync(sandbox.path('twin.mjs'), "export default { name: 'x', kinds: { port: { load() {} } } };");
  for (const [name, args, module, why] of [
    ['ovnkeeper-sync', [], './absent.mjs', /Cannot find module/],
    ['ovnkeeper-server', [], './twin.mjs', /there is a kind "port" already/],
    ['ovnkeeper', ['config'], 'data:text/javascript;1', /give the name of an installed package/],
  ] as const) {
    await use(module);
    const { status, stderr } = await command(name, ...args);
    t.equal(status, 1);
    t.match(
      stderr,
      new RegExp(`^${name}: .*conf:\\d+: \\[ovnkeeper\\] extensions: cannot load .*${why.source}.*\n$`),
    );
  }
});

await t.test("ovnkeeper config has a module's options", async (t) => {
  await use('./offices.mjs');
  t.match((await command('ovnkeeper', 'config')).stdout, /\[offices\]\ntoken = \*+ /);
  t.match((await command('ovnkeeper', 'config', '--sample')).stdout, /\[offices\]\n[^]*Opens doors/);
});

await t.test("the brake counts an extension's rows", async (t) => {
  const row = (at: number) => ({ name: `tm_in_${100_000 + at}`, filter: 'to-lport', type: 'gre' });
  await nb.transact(
    ...Array.from({ length: 60 }, (_, at) => ({ op: 'insert', table: 'Mirror', row: row(at) })),
  );
  t.match(await command('ovnkeeper-sync', '--ovn-neutron_sync_mode=repair'), {
    status: 1,
    stderr: /--allow-mass-deletion/,
  });
  t.equal((await nb.rows('Mirror')).length, 62);
});

await t.test('a rebuild names what it cannot restore, and does not exit as clean', async (t) => {
  await nb.wipe();
  const { status, stdout } = await command(
    'ovnkeeper-sync',
    '--ovn-neutron_sync_mode=repair',
    '--format=json',
  );
  t.equal(status, 1);
  const problems = JSON.parse(stdout).findings.filter(({ severity }) => severity === 'problem');
  t.same(
    [...new Set(problems.map(({ unit }) => unit.split(':')[0]))],
    ['ovn-bgp', 'octavia', 'plugin', 'moody'],
  );
  t.equal((await nb.rows('Mirror')).length, 2);

  const log = (...args: string[]) => command('ovnkeeper-sync', '--ovn-neutron_sync_mode=log', ...args);
  const lastLine = /\nNo differences in \d+ resources \(5 problems, .*not checked: ovn-vpnaas\)\.\n$/;
  t.match(await log(), { status: 0, stdout: lastLine });
  t.match(await log('--detailed-exitcode'), { status: 3, stdout: lastLine });
});

await t.test(
  "the server runs a module's controllers and revisions, and its audit counts the problems",
  async (t) => {
    const server = await startServer(sandbox, cloud, ['--role=events,maintenance']);
    await sql.query(
      "INSERT INTO ovn_revision_numbers SET resource_uuid = 'paris', resource_type = 'offices', revision_number = -1, created_at = '2020-01-01'",
    );
    await waitFor(
      'the revision loop',
      async () => (await nb.rows('Address_Set', { name: 'office_paris' }))[0],
    );
    const drift = await waitFor('an audit', async () =>
      (await server.metrics()).get('ovnkeeper_drift_resources'),
    );
    t.ok(drift >= 5);
    t.match(server.process.stderr, /hello/);
    t.match(server.process.stderr, /octavia-ovn-db-sync-util/);
    t.notMatch(server.process.stderr, /hunter2/);
  },
);
