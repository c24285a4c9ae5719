import { GatewayProbe, Sandbox, startCloud, waitFor, wire } from '@ovnkeeper/testbed';
import t from 'tap';
import { findingControllers } from '../../src/roles/events/findings/index.js';
import { maintenanceControllers } from '../../src/roles/maintenance/index.js';
import { startManager } from '../support/manager.js';

const cloud = await startCloud(Sandbox.for(t), 'full', {
  'ovnkeeper.listen': '9',
  'ovnkeeper.check_interval': 1,
});
const { nb, sb } = cloud;
const generation = async () => (await nb.rows('NB_Global'))[0]?.nb_cfg;

await t.test("without ping_agents it writes nothing and says so, and drift is the audit's", async (t) => {
  const { manager, metric } = await startManager(
    Sandbox.for(t),
    cloud,
    (settings) => [
      ...findingControllers(settings),
      ...maintenanceControllers(settings).filter(({ name }) => name === 'sync'),
    ],
    { overrides: { ovnkeeper: { revision_poll_interval: 1 } } },
  );
  const found = () =>
    manager
      .metrics()
      .flatMap(({ name, value }) => (name === 'ovnkeeper_findings' && typeof value !== 'number' ? value : []))
      .filter(({ value }) => value > 0);
  await waitFor(
    'a check and an audit',
    () =>
      metric('ovnkeeper_last_check_timestamp_seconds') && metric('ovnkeeper_last_audit_timestamp_seconds'),
  );
  t.same(
    found()
      .map(({ labels, value }) => `${labels.code} ${value}`)
      .sort(),
    ['drift 1', 'gateway-inactive 1'],
  );
  t.equal(metric('ovnkeeper_check_skipped'), 1);
  t.equal(metric('ovnkeeper_check_skipped', { check: 'liveness' }), 1);
  t.equal(metric('ovnkeeper_gateway_routers', { host: 'gateway1', state: 'active' }), 2);
  t.equal(await generation(), 3);

  const checkedAt = metric('ovnkeeper_last_check_timestamp_seconds');
  await waitFor('another check', () => metric('ovnkeeper_last_check_timestamp_seconds') > checkedAt);
  const gateways = () => [
    metric('ovnkeeper_findings', { code: 'gateway-inactive' }),
    metric('ovnkeeper_gateway_routers', { host: 'gateway1', state: 'active' }),
  ];
  t.same(gateways(), [1, 2], 'what was scanned is kept');
  const { _uuid: chassis } = await new GatewayProbe(cloud).chassis('gateway1');
  const claims = (await sb.rows('Port_Binding', { type: 'chassisredirect' })).filter(
    (row) => row.chassis === chassis,
  );
  for (const { _uuid } of claims) await sb.update('Port_Binding', _uuid, { chassis: wire.set() });
  await t.resolves(waitFor('a new scan, after a change', () => gateways()[1] === 0));
  for (const { _uuid } of claims) await sb.update('Port_Binding', _uuid, { chassis: wire.uuid(chassis) });
});

await t.test('with ping_agents, crashed gateways show, and so does a database that goes', async (t) => {
  const probe = new GatewayProbe(cloud);
  const crashed = [await probe.chassis('gateway2'), await probe.chassis('gateway3')].map(({ name }) => [
    'name',
    '!=',
    name,
  ]);
  const overrides = { DEFAULT: { agent_down_time: 4 }, ovnkeeper: { ping_agents: true } };
  const { metric, logs } = await startManager(Sandbox.for(t), cloud, findingControllers, { overrides });
  await waitFor('the crashed gateways to show', async () => {
    // As northd and the other chassis would.
    const latest = await generation();
    await sb.transact({
      op: 'update',
      table: 'Chassis_Private',
      where: crashed,
      row: { nb_cfg: latest, nb_cfg_timestamp: Date.now() },
    });
    await nb.transact({ op: 'update', table: 'NB_Global', where: [], row: { sb_cfg: latest } });
    return (
      metric('ovnkeeper_findings', { code: 'chassis-dead' }) === 2 &&
      metric('ovnkeeper_findings', { code: 'gateway-inactive' }) > 1
    );
  });
  t.equal(metric('ovnkeeper_agent_up', { host: 'gateway2' }), 0);
  t.equal(metric('ovnkeeper_agent_up', { host: 'gateway1' }), 1);
  t.ok(logs.some(({ fields }) => /no-snat has no working gateway/.test(fields.finding)));

  await sb.process?.stop();
  await waitFor('the lost database to show', () =>
    metric('ovnkeeper_findings', { code: 'database-unreachable' }),
  );
  t.equal(metric('ovnkeeper_check_skipped', { check: 'gateways' }), 1);
});
