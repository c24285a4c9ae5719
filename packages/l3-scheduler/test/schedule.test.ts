import assert from 'node:assert/strict';
import { readmeExample } from '@ovnkeeper/checkout';
import { output, Sandbox } from '@ovnkeeper/testing';
import fc from 'fast-check';
import t from 'tap';
import { candidates, schedule, summarize, type Gateway, type Strategy } from '../src/index.js';
import { applied, clouds, counts, gateway, makeChassis, scheduled, seeded, spread } from './support/cloud.js';

await t.test('1,000 routers stay even through the failure of any one of 3 to 20 chassis', async (t) => {
  for (let size = 3; size <= 20; size++) {
    const chassis = makeChassis(size);
    const gateways = scheduled(1000, chassis);
    t.ok(spread(counts(gateways, chassis)) <= 1, `primaries on ${size}`);
    const worst = Math.max(...chassis.map(({ name }) => spread(counts(gateways, chassis, 0, name))));
    t.ok(worst <= 2, `after a failure among ${size}: ${worst}`);
    for (const rank of [1, 2, 3, 4])
      t.ok(spread(counts(gateways, chassis, rank)) <= 4, `rank ${rank} on ${size}`);
  }
});

await t.test('routers that arrive one by one are as even as those placed together', async (t) => {
  const chassis = makeChassis(7);
  let gateways: Gateway[] = [];
  for (let index = 0; index < 150; index++) {
    gateways.push(gateway(`r${index}`));
    const moves = schedule(gateways, chassis);
    assert.equal(moves.length, 1);
    gateways = applied(gateways, moves);
  }
  t.ok(spread(counts(gateways, chassis)) <= 1);
  for (const { name } of chassis) t.ok(spread(counts(gateways, chassis, 0, name)) <= 2);
});

await t.test(
  'the lower ranks are planned again when a chassis leaves, so that the next failure spreads too',
  async (t) => {
    const chassis = makeChassis(10);
    const before = scheduled(1000, chassis);
    const survivors = chassis.slice(1);
    const moves = schedule(before, survivors);
    t.equal(
      moves.length,
      before.filter((each) => each.chassis.includes('gw0')).length,
      'no other list changes',
    );
    t.ok(moves.every(({ from, to }) => to[0] === from.find((name) => name !== 'gw0') && to.length === 5));
    const after = applied(before, moves);
    for (const { name } of survivors)
      t.ok(spread(counts(after, survivors, 0, name)) <= 3, `then ${name} fails`);
  },
);

await t.test('the first standby is in another zone, and those share each failure evenly', async (t) => {
  for (const strategy of ['leastloaded', 'chance'] as const) {
    for (const size of [4, 5, 10, 20]) {
      const chassis = makeChassis(size, 3);
      const zoneOf = (name?: string) => chassis.find((one) => one.name === name)?.zones[0];
      const unplaced = Array.from({ length: 300 }, (_, index) => gateway(`r${index}`));
      const gateways = applied(unplaced, schedule(unplaced, chassis, { strategy }));
      t.ok(
        gateways.every((each) => new Set(each.chassis.slice(0, 3).map(zoneOf)).size === 3),
        `${strategy} ${size}`,
      );
      if (strategy === 'chance') continue;
      t.ok(spread(counts(gateways, chassis)) <= 1);
      for (const { name, takeovers } of summarize(gateways, chassis).chassis) {
        const elsewhere = chassis.filter((one) => zoneOf(one.name) !== zoneOf(name));
        assert.equal(takeovers.length, elsewhere.length);
        assert.ok(spread(takeovers.map((takeover) => takeover.gateways)) <= 1);
      }
    }
  }
});

await t.test('a full list in one zone gains a standby from a new zone, and keeps its primary', async (t) => {
  const chassis = makeChassis(6).map((one) => ({ ...one, zones: [one.name === 'gw5' ? 'az2' : 'az1'] }));
  const [move] = schedule([gateway('r', ['gw0', 'gw1', 'gw2', 'gw3', 'gw4'])], chassis);
  t.same(move?.to.slice(0, 2), ['gw0', 'gw5']);
});

await t.test('a gateway without candidates stays unhosted until one appears', async (t) => {
  const [one] = makeChassis(1);
  assert.ok(one);
  const unfit = [
    { ...one, isGateway: false },
    { ...one, name: 'other', physnets: ['physnet2'] },
  ];
  t.same(schedule([gateway('r')], unfit), []);
  t.same(summarize([gateway('r')], unfit).unhosted, ['r']);
  t.same(schedule([gateway('r')], [one]), [{ gateway: 'r', from: [], to: ['gw0'] }]);
});

await t.test('inherited lists are trimmed from the lowest rank and lose only what is gone', async (t) => {
  const chassis = makeChassis(7);
  const to = (list: string[]) => schedule([gateway('r', list)], chassis)[0]?.to;
  t.same(to(['gw6', 'gw5', 'gw4', 'gw3', 'gw2', 'gw1', 'gw0']), ['gw6', 'gw5', 'gw4', 'gw3', 'gw2']);
  t.same(to(['gone', 'long gone', 'gw4'])?.[0], 'gw4');
  t.same(to(['gw3', 'gw2', 'gone', 'gw1'])?.slice(0, 2), ['gw3', 'gw2']);
});

await t.test('chance gives each chassis about its share', async (t) => {
  const chassis = makeChassis(5);
  const gateways = Array.from({ length: 1000 }, (_, index) => gateway(`r${index}`));
  const shares = counts(applied(gateways, schedule(gateways, chassis, { strategy: 'chance' })), chassis);
  t.ok(
    shares.every((share) => share > 150 && share < 250),
    shares.join(),
  );
  t.throws(() => schedule([], [], { strategy: 'toString' as Strategy }), /unknown strategy "toString"/);
});

await t.test(
  'on any cloud: only candidates, valid primaries stay, order is irrelevant, once is enough',
  async () => {
    const strategies = fc.constantFrom<Strategy>('leastloaded', 'chance');
    const property = fc.property(clouds(9, 12), strategies, ({ chassis, gateways }, strategy) => {
      const moves = schedule(gateways, chassis, { strategy });
      const after = applied(gateways, moves);
      for (const [index, before] of gateways.entries()) {
        const list = after[index]?.chassis ?? [];
        const eligible = candidates(before, chassis);
        const open = candidates(
          before,
          chassis.filter((one) => !one.drained),
        );
        if (before.fixed || open.length === 0) {
          assert.deepEqual(list, before.chassis);
          continue;
        }
        const [primary = ''] = before.chassis;
        if (eligible.includes(primary)) assert.equal(list[0], primary);
        const usable = new Set([...open, ...eligible.filter((name) => name === primary)]);
        assert.ok(list.every((name) => usable.has(name)));
        assert.equal(new Set(list).size, Math.min(5, usable.size));
        assert.equal(list.length, new Set(list).size);
      }
      assert.deepEqual(schedule(gateways.toReversed(), chassis.toReversed(), { strategy }), moves);
      assert.deepEqual(schedule(after, chassis, { strategy }), []);
    });
    fc.assert(property, seeded);
  },
);

await t.test('the summary says what each failure would do', async (t) => {
  const gateways = [
    gateway('a', ['gw0', 'gw1']),
    gateway('b', ['gone', 'gw0', 'gw1']),
    gateway('c', ['gw0']),
    gateway('d', ['gone']),
  ];
  t.same(summarize(gateways, makeChassis(2)), {
    chassis: [
      {
        name: 'gw0',
        ranks: [3, 0, 0, 0, 0],
        takeovers: [{ chassis: 'gw1', gateways: 2 }],
        busiestSurvivor: 2,
        stranded: 1,
      },
      { name: 'gw1', ranks: [0, 2, 0, 0, 0], takeovers: [], busiestSurvivor: 3, stranded: 0 },
    ],
    unhosted: ['d'],
  });
});

await t.test("the README's example prints what it says", async (t) => {
  const printed = await output(process.execPath, [await readmeExample(Sandbox.for(t), 'l3-scheduler')]);
  t.equal(printed.trim(), 'blue gw1=3 gw3=2 gw2=1\nred gw3=3 gw2=2 gw1=1');
});
