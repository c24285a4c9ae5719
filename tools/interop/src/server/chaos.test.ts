import { runServerChaos, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';

// With the default timings. It takes about four minutes, and needs no peer.
await t.test('three servers and 2,000 flapping ports end right after every kind of fault', async (t) => {
  const seed = Number(process.env.CHAOS_SEED ?? 1);
  const result = await runServerChaos(Sandbox.for(t), {
    ports: 2000,
    rounds: 3,
    paceMs: 5000,
    novaOutageMs: 60_000,
    seed,
  });
  t.comment(
    `seed ${seed}: ${result.flips} flips, ${result.kills} kills, ${result.novaEvents} events for Nova`,
  );
  t.ok(result.flips > 2000);
  t.same(result.faults.slice(0, 20), []);
});
