import { createClient } from '@ovnkeeper/keystone';
import { output, readmeExample, Sandbox, StubKeystone, StubNova, waitFor } from '@ovnkeeper/testbed';
import fc from 'fast-check';
import t, { type Test } from 'tap';
import { NovaNotifier, type NovaEvent, type NovaNotifierOptions } from '../src/index.js';

const event =
  (name: NovaEvent['name']) =>
  (portId: string): NovaEvent => ({ name, serverId: 'vm', portId });
const plug = (portId: string): NovaEvent => ({
  ...event('network-vif-plugged')(portId),
  status: 'completed',
});
const unplug = event('network-vif-unplugged');
const change = event('network-changed');

async function start(t: Test, options: Partial<NovaNotifierOptions> = {}) {
  const sandbox = Sandbox.for(t);
  const keystone = await StubKeystone.start(sandbox);
  const nova = await StubNova.start(sandbox, { keystone });
  keystone.endpoints = [{ service: 'compute', url: nova.url }];
  const credential = { authUrl: keystone.url, credential: { id: 'id' }, secret: keystone.secret };
  const client = createClient({
    service: 'compute',
    auth: { type: 'application-credential', ...credential },
  });
  sandbox.defer(() => client.close());

  const outcomes: string[] = [];
  const warnings: string[] = [];
  const notifier = new NovaNotifier({
    client,
    intervalMs: 1,
    flushMs: 60_000,
    onSettled: ({ portId }, outcome) => outcomes.push(`${portId} ${outcome}`),
    logger: { debug() {}, warn: (_, message) => warnings.push(message) },
    ...options,
  });
  const controller = new AbortController();
  const running = notifier.run(controller.signal);
  const stop = () => (controller.abort(), running);
  sandbox.defer(stop);
  return {
    sandbox,
    keystone,
    nova,
    notifier,
    outcomes,
    stop,
    heard: () => nova.events.map(({ tag, name }) => `${tag} ${name.replace(/.*-/, '')}`),
    drained: () => waitFor('the backlog to empty', () => notifier.backlog.events === 0),
    failures: (count: number) => waitFor('failures', () => warnings.length >= count),
  };
}

await t.test('sends the first event at once, gathers later ones, and flushes them on a stop', async (t) => {
  const { nova, notifier, stop, drained, heard } = await start(t, { intervalMs: 3_600_000 });
  notifier.notify(plug('a'));
  notifier.notify(undefined);
  await drained();
  t.strictSame(nova.requests[0]?.body, {
    events: [{ server_uuid: 'vm', name: 'network-vif-plugged', status: 'completed', tag: 'a' }],
  });
  t.match(nova.requests[0]?.headers, {
    'x-openstack-nova-api-version': '2.1',
    'x-openstack-request-id': /^req-/,
  });

  for (const each of [plug('b'), plug('c'), change('c'), unplug('b'), change('c')]) notifier.notify(each);
  await stop();
  t.strictSame(heard(), ['a plugged', 'c plugged', 'b unplugged', 'c changed']);
  t.equal(nova.requests.length, 2);
});

await t.test('sends a long backlog in parts, without pauses', async (t) => {
  const { nova, notifier, drained } = await start(t, { intervalMs: 3_600_000 });
  for (let port = 0; port < 450; port++) notifier.notify(plug(`p${port}`));
  await drained();
  t.strictSame([nova.requests.length, nova.events.length], [3, 450]);
});

await t.test('retries while Nova refuses connections, and then sends only the newest event', async (t) => {
  const { nova, notifier, failures, drained, heard, outcomes } = await start(t);
  await nova.stop();
  notifier.notify(plug('a'));
  notifier.notify(plug('b'));
  await failures(2);
  notifier.notify(unplug('a'));
  t.ok(notifier.backlog.oldestMs > 0);
  await nova.resume();
  await drained();
  t.strictSame(heard(), ['b plugged', 'a unplugged']);
  t.strictSame(outcomes, ['a superseded', 'b accepted', 'a accepted']);
});

await t.test('finds a Nova that was missing from the cached catalogue', async (t) => {
  const { keystone, notifier, failures, drained, heard } = await start(t);
  const endpoints = keystone.endpoints.splice(0);
  notifier.notify(plug('a'));
  await failures(1);
  keystone.endpoints = endpoints;
  await drained();
  t.strictSame(heard(), ['a plugged']);
});

await t.test('does not repeat a plug that an unplug overtook while it was on its way', async (t) => {
  const { nova, notifier, drained, heard } = await start(t);
  nova.intercept = () => {
    nova.intercept = undefined;
    notifier.notify(unplug('a'));
    return { status: 503 };
  };
  notifier.notify(plug('a'));
  await drained();
  t.strictSame(heard(), ['a unplugged']);
});

await t.test('handles each event of a 207 by its own code', async (t) => {
  const { nova, notifier, drained, outcomes } = await start(t);
  const codes: Record<string, number[]> = { unknown: [404], hostless: [422], unlucky: [500] };
  nova.codeFor = ({ tag = '' }) => codes[tag]?.pop() ?? 200;
  for (const port of ['unknown', 'unlucky', 'fine', 'hostless']) notifier.notify(plug(port));
  await drained();
  t.strictSame(outcomes, ['unknown refused', 'fine accepted', 'hostless refused', 'unlucky accepted']);
});

await t.test("believes Nova's 404, but not a proxy's 404 or 200", async (t) => {
  const { nova, notifier, drained, outcomes } = await start(t);
  const replies = [
    { status: 404, body: 'page not found' },
    { status: 200, body: 'welcome' },
    { status: 404, body: { itemNotFound: { code: 404 } } },
  ];
  nova.intercept = () => replies.shift();
  notifier.notify(plug('a'));
  await drained();
  t.strictSame([outcomes, nova.requests.length], [['a refused'], 3]);
});

await t.test('one malformed event takes no other with it', async (t) => {
  const { nova, notifier, drained, outcomes } = await start(t);
  nova.intercept = ({ body }) => (JSON.stringify(body).includes('bad') ? { status: 400 } : undefined);
  for (const port of ['a', 'b', 'bad', 'c']) notifier.notify(plug(port));
  await drained();
  t.strictSame(outcomes, ['a accepted', 'b accepted', 'bad refused', 'c accepted']);
});

await t.test('an instance on which Nova keeps failing holds up no other', async (t) => {
  const { nova, notifier, drained, heard, outcomes } = await start(t);
  nova.intercept = ({ body }) => (JSON.stringify(body).includes('bad') ? { status: 500 } : undefined);
  for (const port of ['a', 'bad', 'b', 'c']) notifier.notify(plug(port));
  await waitFor('those that shared its request', () => heard().length === 3);
  notifier.notify(plug('later'));
  // Nova has an event before the notifier has the reply.
  await waitFor('a later one', () => heard().length === 4 && outcomes.includes('later accepted'));
  t.equal(notifier.backlog.events, 1);
  nova.intercept = undefined;
  await drained();
  t.equal(heard().at(-1), 'bad plugged');
});

await t.test('a backlog on which Nova failed as a whole is soon sent in batches again', async (t) => {
  const { nova, notifier, drained } = await start(t);
  nova.intercept = () => ((nova.intercept = undefined), { status: 500 });
  for (let port = 0; port < 200; port++) notifier.notify(plug(`p${port}`));
  await drained();
  t.strictSame([nova.requests.length, nova.events.length], [9, 200]);
});

await t.test('asks whether a delayed event is still true', async (t) => {
  const stillTrue = async (events: NovaEvent[]) => events.filter(({ portId }) => portId !== 'stale');
  const { nova, notifier, drained, outcomes } = await start(t, { stillTrue });
  notifier.notify(plug('stale'));
  await drained();
  nova.intercept = () => ((nova.intercept = undefined), { status: 503 });
  for (const port of ['stale', 'fresh']) notifier.notify(plug(port));
  await drained();
  t.strictSame(outcomes, ['stale accepted', 'stale superseded', 'fresh accepted']);
});

await t.test('bounds how many events wait, and for how long', async (t) => {
  const { nova, notifier, drained, outcomes } = await start(t, { maxPending: 2, maxAgeMs: 50 });
  await nova.stop();
  for (const port of ['a', 'b', 'c']) notifier.notify(plug(port));
  await drained();
  t.strictSame(outcomes, ['a dropped', 'b expired', 'c expired']);
});

await t.test('stops although Nova hangs', async (t) => {
  const { nova, notifier, stop, outcomes } = await start(t, { flushMs: 10 });
  nova.intercept = () => new Promise(() => {});
  notifier.notify(plug('a'));
  await waitFor('the request', () => nova.requests.length > 0);
  await stop();
  notifier.notify(plug('late'));
  t.strictSame(outcomes, ['a dropped', 'late dropped']);
});

await t.test(
  'whenever requests fail, the last event that Nova has for a port is the last given',
  async (t) => {
    const flap = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.constantFrom(plug, unplug));
    // Each round is one request: what happens while it is on its way, and whether it fails.
    const round = fc.record({ flaps: fc.array(flap, { maxLength: 4 }), fails: fc.boolean() });
    const property = fc.asyncProperty(fc.array(round, { maxLength: 3 }), async (rounds) => {
      const [given, heard] = [new Map<string, string>(), new Map<string, string>()];
      let unsettled = 0;
      const give = (event: NovaEvent) => (
        unsettled++,
        given.set(event.portId, event.name),
        notifier.notify(event)
      );
      const left = [...rounds];
      const request = async ({ body }: { body?: unknown }) => {
        const { flaps = [], fails = false } = left.shift() ?? {};
        for (const [port, make] of flaps) give(make(port));
        if (fails) throw new Error('refused');
        for (const { tag, name } of (body as { events: { tag: string; name: string }[] }).events)
          heard.set(tag, name);
        return { status: 200, headers: {}, body };
      };
      const notifier = new NovaNotifier({
        client: { request },
        flushMs: 60_000,
        onSettled: () => unsettled--,
      });
      give(plug('a'));
      await notifier.run(AbortSignal.abort());
      return unsettled === 0 && [...given].every(([port, name]) => heard.get(port) === name);
    });
    await t.resolves(fc.assert(property, { seed: 1, numRuns: 20 }));
  },
);

await t.test('the example of the README runs', async (t) => {
  const { sandbox, keystone, heard } = await start(t);
  const replace = { 'https://keystone.example': keystone.url, 'credential-secret': keystone.secret };
  const example = await readmeExample(sandbox, 'nova-notifier', replace);
  t.equal(await output(process.execPath, [example]), 'network-vif-plugged accepted\n');
  t.strictSame(heard(), ['port-1 plugged']);
});
