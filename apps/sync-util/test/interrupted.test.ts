// A rebuild is cut short at many points. Each leaves a safe state, which the next run completes.
import { applySync, loadSettings, openCloud, planSync } from '@ovnkeeper/neutron';
import {
  bin,
  contentDifferences,
  CuttingProxy,
  northboundContent,
  Sandbox,
  type Content,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { MODE, recordedSettings, startRecorded } from './support/command.js';
import { unknowableIn } from './support/history.js';

const sandbox = Sandbox.for(t);
const cloud = await startRecorded(sandbox, 'full');
const { nb, sql } = cloud;
const settings = await loadSettings(cloud.configFiles);
const proxy = await CuttingProxy.start(sandbox, nb.remote);
await cloud.configure({ ...recordedSettings, 'ovn.ovn_nb_connection': proxy.remote });

async function repair() {
  await using open = await openCloud(settings);
  await applySync(open, await planSync(open, { mode: 'repair' }));
  return northboundContent(nb);
}
const healthy = await repair();

/** The memberships that existing ports lack. */
function missingMemberships(content: Content): string[] {
  return [...healthy.keys()].filter((place) => {
    const port = /^Port_Group.* ports has (.*)$/.exec(place)?.[1];
    return port && content.has(port) && !content.has(place);
  });
}

const victims = {
  'the command': (command) => command.stop('SIGKILL'),
  'ovsdb-server': () => nb.process?.stop('SIGKILL').then(() => nb.resume()),
  MariaDB: () => sql.process?.stop('SIGKILL').then(() => sql.resume()),
};

for (const [victim, kill] of Object.entries(victims)) {
  for (const afterBytes of [20_000, 250_000]) {
    await t.test(`${victim} is killed once ${afterBytes} bytes have been sent to NB`, async (t) => {
      t.setTimeout(120_000);
      await nb.wipe();
      const command = sandbox.spawn(bin('ovnkeeper-sync'), [...cloud.configArgs, MODE, 'repair']);
      let sent = 0;
      let killing: Promise<unknown> | undefined;
      proxy.tap = (direction, chunk) => {
        if (direction === 'toServer' && (sent += chunk.length) > afterBytes) killing ??= kill(command);
      };
      const { stderr } = await command.finished;
      proxy.tap = undefined;
      t.ok(killing, 'the run was interrupted');
      await killing;
      t.notMatch(stderr, /\n\s+at /);
      t.same(missingMemberships(await northboundContent(nb)), []);
      t.same(contentDifferences(healthy, await repair(), unknowableIn(healthy)), []);
    });
  }
}
