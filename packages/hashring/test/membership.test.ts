import { readmeExample } from '@ovnkeeper/checkout';
import { output, Sandbox, waitFor } from '@ovnkeeper/testing';
import t, { type Test } from 'tap';
import { Membership, memoryRingStore, type MembershipOptions, type RingStore } from '../src/index.js';

const keys = Array.from({ length: 100 }, (_, index) => `key-${index}`);
const node = (id: string) => ({ id, group: 'group', hostname: 'same-host' });
const live = async (store: RingStore) => (await store.liveNodes('group', 120_000)).sort();

function start(t: Test, store: RingStore, id: string, options: Partial<MembershipOptions> = {}) {
  const changes: string[] = [];
  const member = new Membership({
    store,
    node: node(id),
    heartbeatMs: 5,
    refreshMs: 5,
    onChange: (ring, previous) => changes.push(`${previous.nodes.join()} > ${ring.nodes.join()}`),
    ...options,
  });
  const controller = new AbortController();
  const running = member.run(controller.signal);
  const stop = () => (controller.abort(), running);
  t.teardown(stop);
  return { member, changes, stop, owned: () => keys.filter((key) => member.owns(key)) };
}

await t.test('members divide the keys, and one that stops removes only itself', async (t) => {
  const store = memoryRingStore();
  const [a, b] = [start(t, store, 'a'), start(t, store, 'b')];
  await waitFor('both to meet', () => a.member.ring.nodes.length + b.member.ring.nodes.length === 4);
  t.strictSame([...a.owned(), ...b.owned()].sort(), keys.toSorted());
  t.ok(a.owned().length > 0 && b.owned().length > 0);

  await b.stop();
  t.strictSame(await live(store), ['a']);
  t.strictSame([b.owned(), b.member.joined], [[], false]);
  await waitFor('the takeover', () => a.owned().length === keys.length);
  t.equal(a.changes.at(-1), 'a,b > a');
});

await t.test('announces the keys that it inherits when a killed node expires', async (t) => {
  let now = 0;
  const store = memoryRingStore(() => now);
  await store.heartbeat(node('killed'));
  const a = start(t, store, 'a');
  await waitFor('the join', () => a.member.joined);
  t.ok(a.owned().length < keys.length);
  now += 120_001;
  await waitFor('the takeover', () => a.owned().length === keys.length);
  t.match(a.changes.at(-1), /> a$/);
});

await t.test('puts its entry back, before the next heartbeat is due, when another removes it', async (t) => {
  const store = memoryRingStore();
  const a = start(t, store, 'a', { heartbeatMs: 119_000 });
  await waitFor('the join', () => a.member.joined);
  await store.remove(node('a'));
  await waitFor('the return', () => a.changes.length === 3);
  t.strictSame(a.changes, [' > a', 'a > ', ' > a']);
});

await t.test('retries a store that is down at the start, and is not joined meanwhile', async (t) => {
  const memory = memoryRingStore();
  let down = true;
  const refuse = () => Promise.reject(new Error('store down'));
  const store: RingStore = {
    ...memory,
    heartbeat: (who) => (down ? refuse() : memory.heartbeat(who)),
  };
  const warnings: string[] = [];
  const a = start(t, store, 'a', { logger: { info() {}, warn: (_, message) => warnings.push(message) } });
  await waitFor('retries', () => warnings.length >= 2);
  t.strictSame([a.member.joined, a.owned()], [false, []]);
  down = false;
  await waitFor('the join', () => a.member.joined);

  down = true;
  warnings.length = 0;
  await waitFor('retries', () => warnings.length >= 2);
  t.strictSame(a.owned(), keys, 'keeps its share through a later outage');
});

await t.test('does not join before it can serve', async (t) => {
  const store = memoryRingStore();
  let asked = 0;
  let ready = false;
  const a = start(t, store, 'a', { canServe: () => (asked++, ready) });
  await waitFor('a few rounds', () => asked > 3);
  t.strictSame(await live(store), []);
  ready = true;
  await waitFor('the join', () => a.member.joined);
  t.strictSame(await live(store), ['a']);
});

await t.test('still owns its share after removing itself, for peers that cache the ring', async (t) => {
  const store = memoryRingStore();
  await store.heartbeat(node('python'));
  let whileLingering: Promise<[string[], string[]]> | undefined;
  const info = (_: object, message: string) => {
    if (message.startsWith('left')) whileLingering = Promise.all([live(store), Promise.resolve(a.owned())]);
  };
  const a = start(t, store, 'a', { lingerMs: 20, logger: { info, warn() {} } });
  await waitFor('the join', () => a.member.joined);
  const share = a.owned();
  await a.stop();
  t.strictSame(await whileLingering, [['python'], share]);
  t.strictSame(a.owned(), []);
});

await t.test('refuses periods that cannot work', async (t) => {
  const options = { store: memoryRingStore(), node: node('a') };
  t.throws(() => new Membership({ ...options, expiryMs: 1000 }), /heartbeatMs must be less than expiryMs/);
  t.throws(() => new Membership({ ...options, refreshMs: NaN }), /refreshMs must be a positive time/);
});

await t.test('the example of the README runs', async (t) => {
  const example = await readmeExample(Sandbox.for(t), 'hashring');
  t.equal(await output(process.execPath, [example]), "[ 'worker-1' ] true\n");
});
