import { defaultSettings } from '@ovnkeeper/neutron';
import { readmeExample, run, Sandbox, waitFor } from '@ovnkeeper/testbed';
import { untilAborted } from '@ovnkeeper/work-queue';
import { sql } from 'kysely';
import { statSync } from 'node:fs';
import t from 'tap';
import { Manager, timedJob, type Controller, type Turn } from '../../src/index.js';
import { eventControllers } from '../../src/roles/events/index.js';
import { settle, startEventRig } from '../support/event-rig.js';
import { startManager } from '../support/manager.js';

const { sandbox, cloud, nova, ports } = await startEventRig(t, 'basic');
const privateFiles = {
  "'/etc/neutron/neutron.conf', '/etc/neutron/plugins/ml2/ml2_conf.ini'": cloud.configFiles
    .map((file) => `'${file}'`)
    .join(),
};

await t.test("the README's controller marks ports, mends a mark, and stops cleanly", async (t) => {
  const example = sandbox.spawn(process.execPath, [await readmeExample(sandbox, 'controller', privateFiles)]);
  const [port] = await ports.where("p.device_owner = 'compute:nova'");
  const { _uuid, external_ids } = await ports.switchPort(port!.id);
  const isMarked = async () =>
    (await ports.switchPort(port!.id)).external_ids['acme:cost_centre'] ===
    external_ids['neutron:project_id'].slice(0, 4);
  await waitFor('the sweep', isMarked);
  await cloud.nb.setKey('Logical_Switch_Port', _uuid, 'external_ids', 'acme:cost_centre', 'wrong');
  await waitFor('the event', isMarked);
  t.has(await example.stop(), { status: 0, stderr: '' });
});

await t.test("the README's embedder writes a committed change to OVN", async (t) => {
  const [{ id } = { id: '' }] = await cloud.sql.query<{ id: string }>('SELECT id FROM networks');
  const example = await readmeExample(
    sandbox,
    'controller',
    { ...privateFiles, '3f0e6f0a-5d5b-4f3c-9d53-0c6f1f6b7a11': id },
    1,
  );
  const delivered = async () =>
    (
      await cloud.sql.query<{ n: number }>(
        'SELECT revision_number n FROM ovn_revision_numbers WHERE resource_uuid = ?',
        [id],
      )
    )[0]!.n;
  const before = await delivered();
  t.match(await run(process.execPath, [example]), { status: 0, stdout: `network:${id} applied` });
  t.ok((await delivered()) > before, 'it raises the revision');
  t.has(await cloud.nb.rows('Logical_Switch', { name: `neutron-${id}` }), [
    { external_ids: { 'neutron:network_name': 'renamed' } },
  ]);
});

await t.test(
  'one server leads, and another sweeps and carries on when it stops or loses the lock',
  async (t) => {
    const leading = new Map<string, Turn>();
    const swept: string[] = [];
    const leader = (server: string): Controller => ({
      name: 'the-leader',
      runsOn: 'leader',
      keys: () => ['key'],
      reconcile: async () => void swept.push(server),
      async run(turn) {
        leading.set(server, turn);
        await untilAborted(turn.signal);
        leading.delete(server);
      },
    });
    const first = await startManager(Sandbox.for(t), cloud, [leader('first')]);
    await waitFor('a sweep', () => swept.length);
    const second = await startManager(Sandbox.for(t), cloud, [leader('second')]);
    await second.idle();
    t.same([[...leading.keys()], new Set(swept)], [['first'], new Set(['first'])]);
    t.same(
      [first, second].map((each) => each.metric('ovnkeeper_lock_held', { lock: 'ovnkeeper_the_leader' })),
      [1, 0],
    );
    t.same(
      await cloud.sql.query("SELECT * FROM ovn_hash_ring WHERE group_name <> 'mechanism_driver'"),
      [],
      'a leader needs no ring',
    );

    await first.stop();
    const turn = await waitFor('the other to lead', () => swept.includes('second') && leading.get('second'));
    const transaction = turn.nb.client.transaction();
    transaction.assertLock(turn.lock ?? '');
    await t.resolves(transaction.commit());

    await cloud.nb.process?.stop();
    await untilAborted(turn.signal);
    await cloud.nb.resume();
    t.not(await waitFor('it to lead again', () => leading.get('second')), turn);
  },
);

await t.test('a job, a sweep or a batch that throws is tried again', async (t) => {
  const calls = { job: 0, keys: 0, reconcile: 0 };
  const failTwice = (name: keyof typeof calls) => {
    if (++calls[name] <= 2) throw new Error(name);
  };
  const server = await startManager(Sandbox.for(t), cloud, [
    timedJob({ name: 'job', everyMs: 1 }, async () => failTwice('job')),
    {
      name: 'keyed',
      keys: () => (failTwice('keys'), ['key']),
      reconcile: async () => failTwice('reconcile'),
    },
  ]);
  await waitFor('successes', () => calls.job > 4 && calls.reconcile > 2);
  t.equal(server.metric('ovnkeeper_controller_failures_total'), 6);
  t.match(server.logs.find(({ level }) => level === 'warn')?.fields, { controller: String, err: Error });
});

await t.test("a controller's readiness and routes are the manager's", async (t) => {
  const { manager } = await startManager(Sandbox.for(t), cloud, [
    {
      name: 'mine',
      notReady: () => 'warming up',
      http: async ({ pathname }) => (pathname === '/mine' ? { status: 200, body: 1 } : undefined),
    },
  ]);
  t.has(manager.checks(), { mine: 'warming up', sql: undefined });
  t.same(await manager.http(new URL('http://localhost/mine')), { status: 200, body: 1 });
  t.equal(await manager.http(new URL('http://localhost/other')), undefined);
});

await t.test('a dry run logs every kind of write, and makes none', async (t) => {
  const [port] = await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'");
  await ports.updateSwitchPort(port!.id, { up: false, addresses: 'unknown' });
  const state = async () => [
    await cloud.sql.checksums(),
    statSync(cloud.nb.file).size,
    statSync(cloud.sb.file).size,
  ];
  const before = await state();

  let turn: Turn | undefined;
  const careless = timedJob({ name: 'careless', runsOn: 'leader', everyMs: 3_600_000 }, async (given) => {
    await sql`/* sly */ delete from ipallocations`.execute(given.db);
    await given.db.transaction().execute((trx) => trx.deleteFrom('provisioningblocks').execute());
    const transaction = given.sb.client.transaction();
    transaction.increment('SB_Global', [], 'nb_cfg');
    await transaction.commit();
    await given.sync.reconcile([`port:${port!.id}`]);
    turn = given;
  });
  const server = await startManager(
    Sandbox.for(t),
    cloud,
    (settings) => [...eventControllers(settings), careless],
    { dryRun: true, overrides: { ovnkeeper: { sweep_interval: 1 }, DEFAULT: { send_events_interval: 0 } } },
  );
  await waitFor('the job', () => turn);
  await waitFor(
    'more sweeps',
    () => server.metric('ovnkeeper_reconciled_keys_total', { controller: 'brake' }) > 2,
  );
  await settle(server);
  t.equal(server.metric('ovnkeeper_nova_events_total'), 0);
  t.same([turn?.lock, turn?.nb.client.holdsLock('ovnkeeper_careless')], [undefined, false]);
  t.same(await state(), before);
  await server.stop();

  t.same(await state(), before);
  t.same(nova.requests, []);
  const logged = JSON.stringify(server.logs);
  for (const text of [
    'would update a port',
    'update `ports`',
    'sly',
    'SB_Global',
    `update Logical_Switch_Port ${port!.id}: external_ids:neutron:host_id `,
    'would repair a resource',
    'network-vif-unplugged',
  ]) {
    t.ok(logged.includes(text), text);
  }
  t.equal(server.logs.filter(({ message }) => message === 'would update a port').length, 1, 'once');
  t.notMatch(logged, /nova-outbox/);
});

await t.test('mistakes are refused at once', async (t) => {
  const options = { settings: defaultSettings(), logger: console };
  t.throws(() => new Manager(options).add({ name: 'a' }, { name: 'a' }), /already a controller named a/);
  const settings = defaultSettings({ ovnkeeper: { ring_node_timeout: 5 } });
  t.throws(() => new Manager({ ...options, settings }), /ring_node_timeout must be greater/);
});
