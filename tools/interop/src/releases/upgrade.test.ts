// A live cloud goes from 2026.1 to 2026.2, under one server process and API traffic.
import { olderSuites, referenceRoot, Sandbox, waitFor, withoutSuite } from '@ovnkeeper/testbed';
import t from 'tap';
import { describeChange } from '../api/upstream-faults.js';
import { checkAgreement, checkAudit } from './checks.js';
import { checkFights } from './fights.js';
import { LiveCloud, PATIENCE_MS } from './live-cloud.js';
import { watchPrimaries } from './primaries.js';

const STEPS = 8;
const STANDING_ROUTERS = ['public0', 'public0', 'public1', 'public1'];
const suite = olderSuites['2026.1'];

t.setTimeout(3_600_000);

await t.test('from 2026.1 to 2026.2', { skip: withoutSuite(suite), timeout: 3_600_000 }, async (t) => {
  const sandbox = Sandbox.for(t);
  const cloud = await LiveCloud.start(sandbox, suite);
  const { reference, activity, api } = cloud;
  const underTraffic = (step: Promise<unknown>): Promise<unknown> => Promise.all([step, activity.run(STEPS)]);
  const lists = async (): Promise<number> => (await reference.nb.rows('Gateway_Chassis')).length;
  const [oldApi, newApi = ''] = [reference.apiUrl, reference.env.NEUTRON_SECOND_URL];
  // The users' routers come and go. These stay throughout.
  for (const name of STANDING_ROUTERS) {
    const [network] = await api.list('networks', `name=${name}`);
    await api.create('routers', {
      project_id: 'f'.repeat(32),
      external_gateway_info: { network_id: network?.id },
    });
  }
  const primaries = await watchPrimaries(sandbox, reference);
  await activity.run(STEPS);

  await t.test('the schema is expanded under the old API', async (t) => {
    reference.env.NEUTRON_REF_ROOT = referenceRoot;
    await underTraffic(reference.run('upgrade', 'sql'));
    await cloud.server.ready();
    await checkAudit(t, cloud);
    await checkFights(t, cloud);
    t.equal((await cloud.writers())[0], '2026.1');
    await cloud.keep('expanded');
  });

  await t.test('old and new API workers take turns', async (t) => {
    await underTraffic(reference.run('up', '--no-api', '--second-api'));
    api.urls = [oldApi, newApi];
    await activity.run(STEPS);
    await checkAudit(t, cloud);
    t.strictSame(await cloud.writers(), ['2026.1', '2026.2']);
    api.urls = [oldApi];
    // At a new chassis, 2026.2 itself would place every gateway that has a list anew (`schedule_unhosted_gateways`).
    await checkFights(t, cloud, { addsChassis: false });
    await cloud.keep('mixed');
  });

  await t.test('the old worker is replaced, and nothing is converted unasked', async (t) => {
    api.urls = [newApi];
    await underTraffic(reference.run('down', 'api').then(() => reference.run('up')));
    api.urls = [oldApi, newApi];
    await waitFor(
      'the old release to be gone',
      async () => (await cloud.writers()).join() === '2026.2',
      PATIENCE_MS,
    );
    await checkAudit(t, cloud);
    t.ok((await lists()) > 0, 'gateways keep their lists');
    await cloud.keep('replaced');
  });

  await t.test('the old forms are converted', async (t) => {
    await underTraffic(cloud.repair('--convert', '--journal', sandbox.freshPath('journal')));
    await cloud.settled();
    t.equal(await lists(), 0, 'no list is left');
    await checkFights(t, cloud);
    await checkAgreement(t, cloud);
    await cloud.keep('converted');
  });

  t.ok(
    primaries.now.size >= STANDING_ROUTERS.length,
    `${primaries.now.size} gateways were watched through ${api.calls.length} calls`,
  );
  t.strictSame(primaries.moves, [], 'no primary has moved');
  t.strictSame((await cloud.audit()).map(describeChange), [], 'the last audit is clean');
  t.ok(cloud.server.process.running, 'one server ran throughout');
});
