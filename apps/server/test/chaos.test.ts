import { runServerChaos, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';

await t.test(
  'flapping ports end right although servers die, the leader moves, SQL restarts and Nova is away',
  async (t) => {
    const overrides = { ring_heartbeat_interval: 1, ring_node_timeout: 3 };
    const result = await runServerChaos(Sandbox.for(t), {
      ports: 200,
      rounds: 1,
      paceMs: 700,
      novaOutageMs: 3000,
      seed: 1,
      overrides,
    });
    t.ok(result.flips > 0 && result.novaEvents > 0);
    t.same(result.faults, []);
  },
);
