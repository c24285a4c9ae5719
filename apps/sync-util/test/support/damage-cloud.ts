// The damage rounds on the recorded cloud that the argument names. Interop runs it for each older release.
import { applySync, loadSettings, openCloud, planSync } from '@ovnkeeper/neutron';
import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded } from './command.js';
import { testDamage } from './damage-rounds.js';

t.setTimeout(900_000);
const cloud = await startRecorded(Sandbox.for(t), process.argv[2]!);
await t.test('damage to any owned field is repaired', async (t) => {
  await using open = await openCloud(await loadSettings(cloud.configFiles));
  await applySync(open, await planSync(open, { mode: 'repair' }));
  await testDamage(t, cloud.nb, open);
});
