import { defaultSettings } from '@ovnkeeper/neutron';
import { CertificateAuthority, Sandbox, waitFor } from '@ovnkeeper/testbed';
import { untilAborted } from '@ovnkeeper/work-queue';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { createServer } from 'node:tls';
import t from 'tap';
import { defineController, Manager, type Controller } from '../../src/index.js';
import { eventControllers } from '../../src/roles/events/index.js';
import { rpcControllers } from '../../src/roles/rpc/index.js';
import { settle, startEventRig } from '../support/event-rig.js';
import { startManager } from '../support/manager.js';

const rig = await startEventRig(t, 'basic');
const { cloud, nova, ports } = rig;
const { id } = (await ports.where("p.device_owner = 'compute:nova' AND p.status = 'ACTIVE'"))[0]!;
const overrides = { DEFAULT: { send_events_interval: 0 } };
const HEAD = 'c7f8d9e0f1a2';

const faults = {
  'an unknown schema': {
    cause: `UPDATE alembic_version SET version_num = 'future' WHERE version_num = '${HEAD}'`,
    cure: `UPDATE alembic_version SET version_num = '${HEAD}' WHERE version_num = 'future'`,
    reason: /schema that is not known/,
  },
  'a dropped column': {
    cause: 'ALTER TABLE ports RENAME COLUMN ip_allocation TO gone',
    cure: 'ALTER TABLE ports RENAME COLUMN gone TO ip_allocation',
    reason: /ports.ip_allocation/,
  },
  'a read-only node': {
    cause: 'SET GLOBAL read_only = 1',
    cure: 'SET GLOBAL read_only = 0',
    reason: /read-only/,
  },
};

await t.test('a database that cannot be trusted stops every write, until it can', async (t) => {
  const leader: Controller = { name: 'leader', runsOn: 'leader', run: ({ signal }) => untilAborted(signal) };
  const server = await startManager(
    Sandbox.for(t),
    cloud,
    (settings) => [...eventControllers(settings), leader],
    { overrides },
  );
  const { manager, context, metric } = server;
  let up = true;
  for (const [name, { cause, cure, reason }] of Object.entries(faults)) {
    await t.test(name, async (t) => {
      await settle(server);
      t.same([metric('ovnkeeper_lock_held'), metric('ovnkeeper_writes_stopped')], [1, 0]);
      nova.requests.length = nova.events.length = 0;
      await cloud.sql.query(cause);
      t.match(await waitFor('it to notice', () => manager.checks().sql), reason);
      await waitFor('the leader to stand aside', () => metric('ovnkeeper_lock_held') === 0);
      t.same(
        [metric('ovnkeeper_writes_stopped'), metric('ovnkeeper_database_ready', { database: 'sql' })],
        [1, 0],
      );

      up = !up;
      await ports.updateSwitchPort(id, { up });
      const before = await cloud.nb.dump();
      const transaction = context.nb.client.transaction();
      transaction.increment('NB_Global', [], 'nb_cfg');
      await t.rejects(transaction.commit(), /writes are stopped/);
      await t.rejects(manager.reconcile([`port:${id}`]), /writes are stopped/);
      await t.rejects(context.services.nova!.request({ method: 'POST', path: '/any' }), /writes are stopped/);
      await context.nb.client.barrier();
      t.same([await cloud.nb.dump(), nova.writes], [before, []]);

      await cloud.sql.query(cure);
      await ports.untilStatus(id, up ? 'ACTIVE' : 'DOWN');
      await settle(server);
      t.same(
        [await rig.told(id), Object.values(manager.checks()).filter(Boolean)],
        [[up ? 'plugged' : 'unplugged'], []],
      );
    });
  }
});

await t.test('a server that starts on a read-only node waits, and does no work until it may', async (t) => {
  await cloud.sql.query('SET GLOBAL read_only = 1');
  t.teardown(() => cloud.sql.query('SET GLOBAL read_only = 0'));
  const seen: string[] = [];
  const { manager, context } = await startManager(Sandbox.for(t), cloud, [
    {
      name: 'keyed',
      runsOn: 'every-server',
      keys: () => ['key'],
      reconcile: async (keys) => void seen.push(...keys),
    },
  ]);
  await context.nb.client.barrier();
  t.match(manager.checks().sql, /read-only/);
  t.same(seen, []);
  await cloud.sql.query('SET GLOBAL read_only = 0');
  t.same(await waitFor('the sweep', () => seen.length > 0 && seen), ['key']);
});

await t.test('a server with no events role replays what a dead one owed to Nova', async (t) => {
  nova.intercept = () => ({ status: 503 });
  const first = await startManager(Sandbox.for(t), cloud, [], { overrides });
  await first.context.ports.edit([id], () => ({ status: 'ACTIVE' }));
  await first.stop();
  nova.intercept = undefined;
  await settle(await startManager(Sandbox.for(t), cloud, [], { overrides }));
  t.same(await rig.told(id), ['plugged']);
});

await t.test('a brake that holds shows, until its cause is mended', async (t) => {
  const { manager, context, metric } = await startManager(Sandbox.for(t), cloud, []);
  const strays = Array.from(
    { length: 60 },
    (_, index) => `00000000-0000-4000-8000-${String(index).padStart(12, '0')}`,
  );
  const external_ids = [
    'map',
    [
      ['neutron:network_name', 'new'],
      ['neutron:revision_number', '1'],
    ],
  ];
  const each = (operation: (name: string) => object) =>
    cloud.nb.transact(
      ...strays.map((stray) => ({ table: 'Logical_Switch', ...operation(`neutron-${stray}`) })),
    );
  await each((name) => ({ op: 'insert', row: { name, external_ids } }));
  await t.rejects(context.sync.reconcile('all', { wait: true }), { name: 'MassDeletionError' });
  t.match([manager.checks().brake, metric('ovnkeeper_brake_holding')], [/refusing/, 1]);

  await each((name) => ({ op: 'delete', where: [['name', '==', name]] }));
  await waitFor('the brake to let go', () => manager.checks().brake === undefined);
  t.equal(metric('ovnkeeper_brake_holding'), 0);
});

await t.test('a controller is checked against the schemas, and typed by its columns', async (t) => {
  const add = (controller: object) => () =>
    new Manager({ settings: defaultSettings(), logger: console }).add({ name: 'mine', ...controller });
  t.throws(
    add({ northbound: { Logical_Swich: ['name'] } }),
    /mine: OVN_Northbound has no table Logical_Swich/,
  );
  t.throws(add({ southbound: { Chassis: ['encap'] } }), /mine: Chassis has no column encap/);
  const typed = defineController({
    name: 'typed',
    southbound: { Chassis: ['name'] },
    keys({ nb, sb }) {
      // @ts-expect-error The table is not declared.
      nb.rows('ACL');
      // @ts-expect-error The column is not declared.
      sb.rows('Chassis').map(({ encaps }) => encaps);
      return sb.rows('Chassis').map(({ name }) => name);
    },
  });
  t.doesNotThrow(add(typed));
});

await t.test("the broker's name goes unchecked only where that release's Python allows it", async (t) => {
  const ca = await CertificateAuthority.create(Sandbox.for(t));
  const { certFile, keyFile } = await ca.issue('broker', 'DNS:elsewhere.example');
  let isGreeted = false;
  const broker = createServer({ cert: await readFile(certFile), key: await readFile(keyFile) }, (socket) => {
    socket.on('error', () => {}).on('data', () => ((isGreeted = true), socket.destroy()));
  });
  await once(broker.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => broker.close());
  const transport_url = `rabbit://u:p@127.0.0.1:${(broker.address() as AddressInfo).port}/`;
  for (const [neutron_release, connects] of [
    ['2026.2', false],
    ['2026.1', true],
  ] as const) {
    const { manager, stop } = await startManager(Sandbox.for(t), cloud, rpcControllers, {
      overrides: {
        DEFAULT: { transport_url, rpc_workers: 1 },
        oslo_messaging_rabbit: {
          ssl: true,
          ssl_ca_file: ca.certFile,
          ssl_enforce_hostname_verification: false,
        },
        ovnkeeper: { neutron_release },
      },
    });
    await waitFor('an attempt', () => isGreeted || manager.checks().rpc?.includes('altnames'));
    await stop();
    t.equal(isGreeted, connects, neutron_release);
  }
});
