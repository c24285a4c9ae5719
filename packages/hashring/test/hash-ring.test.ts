import { readFileSync } from 'node:fs';
import { fixture } from '@ovnkeeper/checkout';
import fc from 'fast-check';
import t from 'tap';
import { HashRing, memoryRingStore, nodeId, RingObserver } from '../src/index.js';

interface Vectors {
  group: string;
  nodeUuids: { group: string; host: string; pid: number; nodeUuid: string }[];
  cases: {
    name: string;
    rows: { nodeUuid: string; group: string; ageSeconds: number }[];
    owners: Record<string, string | null>;
  }[];
}
const vectors = JSON.parse(readFileSync(fixture('vectors/hashring.json'), 'utf8')) as Vectors;

await t.test('derives the node ids that Neutron does', async (t) => {
  for (const { group, host, pid, nodeUuid } of vectors.nodeUuids) t.equal(nodeId(group, host, pid), nodeUuid);
});

await t.test('gives every key the owner that Neutron does', async (t) => {
  for (const { name, rows, owners } of vectors.cases) {
    let now = 0;
    const store = memoryRingStore(() => now);
    for (const { nodeUuid, group, ageSeconds } of rows) {
      now = -ageSeconds * 1000;
      await store.heartbeat({ id: nodeUuid, group, hostname: 'host' });
    }
    now = 0;
    const observer = new RingObserver({ store, group: vectors.group });
    t.notOk(observer.loaded);
    await observer.refresh();
    t.ok(observer.loaded);
    const found = Object.keys(owners).map((key) => [key, observer.ring.nodeFor(key) ?? null]);
    t.strictSame(Object.fromEntries(found), owners, name);
  }
});

await t.test('moves only the keys of a node that leaves', async (t) => {
  const property = fc.property(
    fc.uniqueArray(fc.uuid(), { minLength: 2, maxLength: 8 }),
    fc.array(fc.string(), { minLength: 20, maxLength: 20 }),
    (nodes, keys) => {
      const [before, after] = [new HashRing(nodes), new HashRing(nodes.slice(1).reverse())];
      return keys.every((key) => [nodes[0], after.nodeFor(key)].includes(before.nodeFor(key)));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 50 }));
});

await t.test('reports the shares that keys really fall into', async (t) => {
  const ring = new HashRing(['a', 'b', 'c', 'a']);
  const owners = Array.from({ length: 20_000 }, (_, index) => ring.nodeFor(`key-${index}`));
  t.strictSame([...ring.shares().keys()], ['a', 'b', 'c']);
  for (const [node, share] of ring.shares()) {
    const counted = owners.filter((owner) => owner === node).length / owners.length;
    t.ok(Math.abs(counted - share) < 0.01, `${node} has ${counted} for ${share}`);
  }
  t.equal(new HashRing([]).shares().size, 0);
});
