import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { candidates, drain, rebalance, type Chassis, type Gateway } from '../src/index.js';
import {
  applied,
  clouds,
  counts,
  gateway,
  makeChassis,
  primaryChanges,
  scheduled,
  seeded,
  spread,
} from './support/cloud.js';

await t.test('a new chassis gets its share, and no other primary moves', async (t) => {
  for (const size of [4, 6, 11]) {
    const chassis = makeChassis(size);
    const before = scheduled(1000, chassis.slice(1));
    const moves = rebalance(before, chassis);
    const after = applied(before, moves);
    t.equal(primaryChanges(moves), Math.floor(1000 / size));
    t.ok(spread(counts(after, chassis)) <= 1);
    for (const { name } of chassis)
      t.ok(spread(counts(after, chassis, 0, name)) <= 2, `${name} of ${size} fails`);
    t.same(rebalance(after, chassis), []);
  }
});

await t.test(
  'one chassis that is first standby for everybody is relieved without moving a primary',
  async (t) => {
    const chassis = makeChassis(5);
    const before = Array.from({ length: 100 }, (_, index) =>
      gateway(`r${index}`, index % 5 === 0 ? ['gw0', 'gw1'] : [`gw${index % 5}`, 'gw0']),
    );
    const moves = rebalance(before, chassis, { maxMoves: 0 });
    t.equal(primaryChanges(moves), 0);
    for (const { name } of chassis)
      t.same(counts(applied(before, moves), chassis, 0, name), [25, 25, 25, 25]);
  },
);

await t.test('load is passed along a chain where no single move helps', async (t) => {
  const chassis = makeChassis(3).map((one, index) => ({
    ...one,
    physnets: [['a'], ['a', 'b'], ['b']][index] ?? [],
  }));
  const gateways = [
    gateway('r1', ['gw0'], { physnet: 'a' }),
    gateway('r2', ['gw0'], { physnet: 'a' }),
    gateway('r3', ['gw1'], { physnet: 'b' }),
  ];
  t.same(counts(applied(gateways, rebalance(gateways, chassis)), chassis), [1, 1, 1]);
  t.throws(() => rebalance(gateways, chassis, { maxMoves: NaN }), /maxMoves must be zero or more/);
});

const openTo = (each: Gateway, chassis: readonly Chassis[]) =>
  candidates(
    each,
    chassis.filter((one) => !one.drained),
  );

/** The sum of squared loads, then the changes of primary. */
function score(
  gateways: readonly Gateway[],
  chassis: readonly Chassis[],
  primaries: readonly (string | undefined)[],
) {
  const squares = chassis.reduce(
    (sum, { name }) => sum + primaries.filter((primary) => primary === name).length ** 2,
    0,
  );
  const changes = gateways.filter(
    (each, index) => !isStuck(each, chassis) && each.chassis[0] !== primaries[index],
  );
  return squares * 100 + changes.length;
}

const isStuck = (each: Gateway, chassis: readonly Chassis[]) =>
  each.fixed || openTo(each, chassis).length === 0;

const actingPrimary = (each: Gateway, chassis: readonly Chassis[]) =>
  each.chassis.find((name) => candidates(each, chassis).includes(name));

await t.test('no assignment is more even, or as even with fewer changes of primary', async () => {
  const property = fc.property(clouds(4, 6), ({ chassis, gateways }) => {
    let assignments: (string | undefined)[][] = [[]];
    for (const each of gateways) {
      const options = isStuck(each, chassis) ? [actingPrimary(each, chassis)] : openTo(each, chassis);
      assignments = assignments.flatMap((head) => options.map((option) => [...head, option]));
    }
    const best = Math.min(...assignments.map((primaries) => score(gateways, chassis, primaries)));
    const after = applied(gateways, rebalance(gateways, chassis));
    assert.equal(
      score(
        gateways,
        chassis,
        after.map((each) => actingPrimary(each, chassis)),
      ),
      best,
    );
  });
  fc.assert(property, seeded);
});

await t.test(
  'on any cloud: the limit holds, order is irrelevant, and a second run finds nothing',
  async () => {
    const property = fc.property(clouds(8, 25), fc.nat(6), ({ chassis, gateways }, maxMoves) => {
      assert.ok(primaryChanges(rebalance(gateways, chassis, { maxMoves })) <= maxMoves);
      const moves = rebalance(gateways, chassis);
      for (const move of moves) {
        const open = openTo(gateways.find(({ id }) => id === move.gateway) as Gateway, chassis);
        assert.ok(move.to.every((name) => open.includes(name)));
        assert.equal(new Set(move.to).size, Math.min(5, open.length));
      }
      assert.deepEqual(rebalance(gateways.toReversed(), chassis.toReversed()), moves);
      assert.deepEqual(rebalance(applied(gateways, moves), chassis), []);
    });
    fc.assert(property, seeded);
  },
);

await t.test(
  'a drain empties the chassis evenly, also where one standby stood behind all its routers',
  async (t) => {
    const chassis = makeChassis(4);
    const before = Array.from({ length: 120 }, (_, index) =>
      gateway(`r${index}`, [...new Set([`gw${index % 4}`, 'gw1', 'gw0', 'gw2', 'gw3'])]),
    );
    const moves = drain(before, chassis, 'gw0');
    t.equal(primaryChanges(moves), 30);
    t.same(counts(applied(before, moves), chassis), [0, 40, 40, 40]);
    t.equal(moves.filter(({ from, to }) => from[0] === 'gw0' && to[0] === 'gw1').length, 10);
  },
);

await t.test(
  'on any cloud: a drain takes the chassis out wherever it can, and moves no other primary',
  async () => {
    const property = fc.property(clouds(6, 15), ({ chassis, gateways }) => {
      const after = applied(gateways, drain(gateways, chassis, 'gw0'));
      for (const [index, before] of gateways.entries()) {
        const list = after[index]?.chassis ?? [];
        const canLeave = !before.fixed && openTo(before, chassis).some((name) => name !== 'gw0');
        if (!canLeave || !before.chassis.includes('gw0')) {
          assert.deepEqual(list, before.chassis);
          continue;
        }
        assert.ok(list.length > 0 && !list.includes('gw0'));
        const [primary = ''] = before.chassis;
        if (primary !== 'gw0' && candidates(before, chassis).includes(primary))
          assert.equal(list[0], primary);
      }
    });
    fc.assert(property, seeded);
  },
);
