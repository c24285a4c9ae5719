// Tempest, beside a server that heals and stands in for Python's workers. TEMPEST_TESTS is a pattern for the names of
// the tests to run, and TEMPEST_RESULTS a folder that keeps each result, the logs and the journal of healing.
import { isolate, RabbitMq, Sandbox, waitFor, withoutStack } from '@ovnkeeper/testbed';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import t from 'tap';
import { Dice } from '../api/dice.js';
import { tally } from '../api/harm.js';
import { holdsLock, Stack, until } from './stack.js';
import { Tempest, type TestResult } from './tempest.js';

const skip = withoutStack || isolate();
const wanted = new RegExp(process.env.TEMPEST_TESTS ?? '');
const TIMEOUT_MS = 7_200_000;
const WORKERS = 4;
/** Rows that the API failed to insert wait for the grace period. */
const HEALING_MS = 180_000;

const NEUTRON = {
  'DEFAULT.service_plugins':
    'ovn-router,trunk,qos,port_forwarding,segments,log,network_ip_availability,placement,pvlan,network_segment_range',
  'ml2.extension_drivers':
    'port_security,qos,dns_domain_ports,port_trusted,uplink_status_propagation,tag_ports_during_bulk_creation',
  'quotas.quota_driver': 'neutron.db.quota.driver_nolock.DbQuotaNoLockDriver',
  'quotas.quota_router': 100,
  'quotas.quota_floatingip': 500,
  'quotas.quota_security_group': 150,
  'quotas.quota_security_group_rule': 1000,
};

const namesOf = (results: readonly TestResult[], outcome: TestResult['outcome']): string[] =>
  results.filter((result) => result.outcome === outcome).map(({ name }) => name);
const counts = (results: readonly TestResult[]): string =>
  tally(results.map(({ outcome }) => outcome).sort());

t.setTimeout(TIMEOUT_MS);

await t.test("Tempest's network API tests", { skip, timeout: TIMEOUT_MS }, async (t) => {
  const sandbox = Sandbox.for(t);
  const folder = resolve(process.env.TEMPEST_RESULTS ?? sandbox.path('results'));
  await mkdir(folder, { recursive: true });
  const kept = (name: string): string => join(folder, name);
  const [stack, broker] = await Promise.all([Stack.start(sandbox, NEUTRON), RabbitMq.start(sandbox)]);
  const { neutron } = stack;
  sandbox.defer(() => cp(neutron.logDirectory, folder, { recursive: true }));
  await stack.fakeHosts().register(new Dice('tempest'));
  await neutron.configure({ 'DEFAULT.transport_url': broker.url, 'DEFAULT.rpc_workers': 1 });
  await neutron.run('up', '--workers', '2');

  const server = await stack.startServer({
    'DEFAULT.log_file': kept('ovnkeeper.log'),
    'ovnkeeper.heal': 'repair',
    'ovnkeeper.heal_journal': kept('healed.jsonl'),
    'ovnkeeper.ring_mode': 'shared',
  });
  await until('the maintenance lock', () => holdsLock(server));
  const tempest = await Tempest.configure(stack);
  const names = (await tempest.list()).filter((name) => wanted.test(name));
  await writeFile(kept('tests.txt'), names.join('\n'));

  const results = await tempest.run(names, WORKERS, kept('with.jsonl'));
  t.comment(`of ${names.length} tests, with the server: ${counts(results)}`);
  t.strictSame(results.map(({ name }) => name).sort(), names.toSorted(), 'every test has a result');
  t.ok(namesOf(results, 'passed').length > namesOf(results, 'failed').length, 'the cloud works');

  await waitFor('the drift to go', async () => (await stack.audit()).status === 0, HEALING_MS).catch(
    () => {},
  );
  const audit = await stack.audit();
  t.equal(audit.status, 0, 'the last audit is clean', { output: audit.stdout });
  const metrics = await server.metrics();
  t.ok(await holdsLock(server), 'the server has kept the lock');
  t.equal(metrics.get('ovnkeeper_rpc_consuming{topic="q-plugin"}'), 1, 'and serves RPC');
  t.equal(metrics.get('ovnkeeper_brake_holding'), 0, 'the brake does not hold');
  t.equal(metrics.get('ovnkeeper_contested_resources'), 0, 'nothing is contested');
  const log = await readFile(kept('ovnkeeper.log'), 'utf8');
  for (const repair of log.match(/repaired a resource in OVN.*/g) ?? []) t.comment(repair);

  const failed = namesOf(results, 'failed');
  t.equal((await server.process.stop()).status, 0, 'the server stops');
  if (failed.length === 0) return;
  await neutron.run('up', '--maintenance', '--periodic', '--rpc');
  const baseline = await tempest.run(failed, WORKERS, kept('without.jsonl'));
  t.comment(`those that failed, with Python's workers instead: ${counts(baseline)}`);
  const failsAnyway = new Set(namesOf(baseline, 'failed'));
  t.strictSame(
    results.filter(({ name }) => failed.includes(name) && !failsAnyway.has(name)),
    [],
    'no test fails that passes without the server',
  );
});
