import type { Change } from '@ovnkeeper/revision-sync';
import t from 'tap';
import { Contests } from '../../src/roles/maintenance/healing/contests.js';
import { Differences } from '../../src/roles/maintenance/healing/differences.js';

const change = (from: string): Change => ({
  kind: 'update',
  table: 'T',
  key: 'k',
  field: 'f',
  from,
  to: 'right',
});

/** The seconds at which a field that another tool sets every `everyS` is repaired. */
function repairsOver(seconds: number, everyS: number, valueAt: (second: number) => string): number[] {
  const [contests, repairs] = [new Contests(), [] as number[]];
  for (let second = 0; second < seconds; second += everyS) {
    const [wrong, now] = [change(valueAt(second)), second * 1000];
    contests.forgetOld(now);
    contests.judge('port:p', wrong, now);
    if (contests.leftUntil('port:p', wrong, now) !== undefined) continue;
    contests.repaired('port:p', wrong, now);
    repairs.push(second);
  }
  return repairs;
}

await t.test(
  'a field that the API writes wrongly at each change of its resource is no contest',
  async (t) => {
    const [contests, wrong] = [new Contests(), change('same')];
    const undoneAt = (now: number) => {
      const truce = contests.judge('port:p', wrong, now);
      contests.repaired('port:p', wrong, now);
      return truce;
    };
    for (let now = 0; now < 10; now++) {
      contests.changedInSql('port:p');
      t.equal(undoneAt(now), undefined);
    }
    t.same([10, 11, 12].map(undoneAt), [undefined, undefined, 300_000], 'a change excuses only one');
  },
);

await t.test('the truces with another tool double, and then last an hour', async (t) => {
  const truces = [0, 5, 10, 315, 920, 2125, 4530, 8135, 11_740];
  t.same(
    repairsOver(12_000, 5, () => 'same'),
    truces,
  );
  t.same(repairsOver(12_000, 5, String), truces);
  t.same(
    repairsOver(700, 120, () => 'same'),
    [0, 120, 240],
  );
});

await t.test('damage that is rare, or never the same, is no contest', async (t) => {
  t.equal(repairsOver(9000, 900, () => 'same').length, 10);
  t.equal(repairsOver(600, 60, String).length, 10);
});

await t.test('a difference is drift once it has stood still for two seconds', async (t) => {
  const differences = new Differences();
  const see = (now: number, ...changes: Change[]) => {
    const plan = { units: [{ unit: 'port:p', changes, withheld: [], warnings: [] }] };
    return [differences.note(['port:p'], plan as never, now).news.length, differences.count];
  };
  t.same(see(0, change('a')), [0, 0]);
  t.same(see(2000, change('b')), [0, 0]);
  t.same(see(3999, change('b')), [0, 0]);
  t.same(see(4000, change('b')), [1, 1]);
  t.same(see(5000, change('b')), [0, 1]);
  t.same(see(6000, change('b'), change('c')), [0, 1]);
  t.same(see(8000, change('b'), change('c')), [1, 1], 'more damage to a unit that has drifted is news');
  t.same(see(9000), [0, 0]);
});

await t.test('a field that SQL keeps changing is not contested', async (t) => {
  const contests = new Contests();
  for (let second = 0; second < 10; second++) {
    const lagging = { ...change(`value ${second % 2}`), to: `value ${1 - (second % 2)}` };
    t.equal(contests.judge('port:p', lagging, second * 1000), undefined);
    contests.repaired('port:p', lagging, second * 1000);
  }
});
