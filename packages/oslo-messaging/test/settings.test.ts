import fc from 'fast-check';
import t from 'tap';
import { isCompatible } from '../src/dispatch.js';
import { resolveOptions } from '../src/rabbit-options.js';
import { fanoutQueue, topicQueue } from '../src/topology.js';
import { parseTransportUrl } from '../src/transport-url.js';

function summary(url: string): string {
  const { brokers, virtualHost } = parseTransportUrl(url);
  const hosts = brokers.map((b) => `${b.username} ${b.password} ${b.hostname} ${b.port}`);
  return `${hosts.join(', ')} on ${virtualHost}`;
}

await t.test('reads the URLs that deployment tools write', async (t) => {
  const cases = {
    'rabbit://': 'guest guest localhost 5672 on /',
    'rabbit://u:p@h': 'u p h 5672 on /',
    'rabbit://u:p@h:5671/?ssl=1': 'u p h 5671 on /',
    'rabbit://u:p@a:1,v:q@b:2/openstack': 'u p a 1, v q b 2 on openstack',
    'rabbit://u:p@[2001:db8::1]:5671,u:p@[2001:db8::2]//': 'u p 2001:db8::1 5671, u p 2001:db8::2 5672 on /',
    'rabbit://u:p@a, u:p@b,//neutron': 'u p a 5672, u p b 5672 on /neutron',
    'rabbit://u:a@b:c%2Cd%zz@h/%2Fv': 'u a@b:c,d%zz h 5672 on /v',
  };
  for (const [url, expected] of Object.entries(cases)) t.equal(summary(url), expected, url);
});

await t.test('any percent-encoded password survives', async (t) => {
  const property = fc.property(fc.string({ minLength: 1, unit: 'grapheme' }), (password) => {
    const { brokers } = parseTransportUrl(`rabbit://u:${encodeURIComponent(password)}@a,u:p@b/`);
    return brokers.length === 2 && brokers[0]?.password === password;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

await t.test('names the fault of a bad URL without quoting its password', async (t) => {
  const cases = {
    'u:hunter2@h': /must look like/,
    'kafka://u:hunter2@h/': /"kafka".*only "rabbit"/,
    'rabbit://u:hunter2/x@h/': /percent-encode "\/"/,
    'rabbit://u:hunter2,x@h/': /host 1 .*percent-encode ","/,
    'rabbit://u:p@a,u:hunter2@b:99999/': /host 2/,
  };
  for (const [url, expected] of Object.entries(cases)) {
    const error = t.throws(() => parseTransportUrl(url), expected, url);
    t.notMatch(String(error), /hunter2/);
  }
});

await t.test("the URL's query overrides the options", async (t) => {
  const given = { ssl: false, rabbit_interval_max: 5, amqp_durable_queues: true };
  t.match(resolveOptions(given, { ssl: '1', rabbit_interval_max: '7' }), {
    ssl: true,
    rabbit_interval_max: 7,
    amqp_durable_queues: true,
    rabbit_transient_queues_ttl: 1800,
  });
  t.throws(() => resolveOptions({}, { ssl: 'maybe' }), /ssl in the query .* must be a boolean/);
  t.throws(
    () => resolveOptions({ rabbit_quorum_queue: true, rabbit_ha_queues: true }, {}),
    /exclude each other/,
  );
});

await t.test('describes queues as Python declares them', async (t) => {
  const quorum = resolveOptions({ rabbit_quorum_queue: true, rabbit_quorum_delivery_limit: 3 }, {});
  t.strictSame(topicQueue('x', 'q', quorum).arguments, { 'x-queue-type': 'quorum', 'x-delivery-limit': 3 });
  t.match(topicQueue('x', 'q', quorum), { durable: true, binding: { exchange: { durable: true } } });
  t.strictSame(fanoutQueue('q', quorum).arguments, { 'x-expires': 1_800_000 });
  const mirrored = resolveOptions({ rabbit_ha_queues: true, rabbit_transient_queues_ttl: 0 }, {});
  t.strictSame(fanoutQueue('q', mirrored).arguments, { 'x-ha-policy': 'all' });
});

await t.test('serves a version with the same major and no higher minor', async (t) => {
  const wanted = ['1.0', '1.9', '1.10', '1.10.1', '1.11', '2.0', '0.1', '1', 'x.y', ''];
  t.strictSame(
    wanted.filter((version) => isCompatible('1.10', version)),
    ['1.0', '1.9', '1.10'],
  );
});
