// A run on a few units fetches only their rows. `CLOUDS=all` takes every recording, and `ROUNDS` and `SEED` go further.
import { readdirSync } from 'node:fs';
import { fixture, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded } from './support/command.js';
import { testScoped } from './support/scoped-rounds.js';

const { CLOUDS = 'full,zed-full,upgraded,plugins', ROUNDS = '1' } = process.env;

t.setTimeout(1_800_000);
for (const name of CLOUDS === 'all' ? readdirSync(fixture('clouds')) : CLOUDS.split(',')) {
  await t.test(`on ${name}, a scoped plan is that of a whole replica`, async (t) => {
    t.setTimeout(900_000);
    await testScoped(t, await startRecorded(Sandbox.for(t), name), { rounds: Number(ROUNDS) });
  });
}
