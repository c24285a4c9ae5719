// The scheduler and the chassis facts together, against what upstream's own code decided.
import { readFileSync } from 'node:fs';
import { candidates, priorities, schedule } from '@ovnkeeper/l3-scheduler';
import { chassisFacts } from '@ovnkeeper/ovn';
import { fixture } from '@ovnkeeper/testbed';
import t from 'tap';

type Priorities = Record<string, number>;

interface Case {
  name: string;
  chassis: { name: string; otherConfig: Record<string, string> }[];
  physnet: string;
  azHints: string[];
  otherRouters: Priorities[];
  current?: Priorities;
  expect: { eligible: string[]; priorities: number[]; bySlot: string[][] };
}

const { cases } = JSON.parse(readFileSync(fixture('vectors/scheduler.json'), 'utf8')) as { cases: Case[] };
const bestFirst = (members: Priorities = {}) =>
  Object.entries(members)
    .sort((left, right) => right[1] - left[1])
    .map(([name]) => name);

for (const { name, physnet, azHints, otherRouters, current, expect, ...rest } of cases) {
  await t.test(name, async (t) => {
    const chassis = rest.chassis.map((row) =>
      chassisFacts({ name: row.name, hostname: '', other_config: row.otherConfig }),
    );
    const gateway = { id: 'router', physnet, zoneHints: azHints, chassis: bestFirst(current) };
    const others = otherRouters.map((members, index) => ({
      id: `other${index}`,
      zoneHints: [],
      chassis: bestFirst(members),
      fixed: true,
    }));
    t.same(candidates(gateway, chassis), expect.eligible);

    for (const strategy of ['chance', 'leastloaded'] as const) {
      const list = schedule([gateway, ...others], chassis, { strategy })[0]?.to ?? gateway.chassis;
      t.same([...priorities(list).values()], expect.priorities);
      if (expect.eligible.length === 0) {
        t.same(list, gateway.chassis);
        continue;
      }
      t.ok(list.every((member) => expect.eligible.includes(member)));
      const survivor = gateway.chassis.find((member) => expect.eligible.includes(member));
      if (survivor) t.equal(list[0], survivor);
      else if (strategy === 'leastloaded') {
        const isGateway = (member: string) => chassis.some((one) => one.name === member && one.isGateway);
        const primaries = (member = '') =>
          others.filter((other) => other.chassis.find(isGateway) === member).length;
        t.ok(
          expect.bySlot[0]?.every((upstreams) => primaries(list[0]) <= primaries(upstreams)),
          'at least as even',
        );
      }
    }
  });
}
