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
const cloud = await startRecorded(sandbox, 'basic');
const { nb, sql } = cloud;
// Enough copies of a server's port, with its groups, for several batches.
const [model] = await sql.query<{ id: string }>("SELECT id FROM ports WHERE name = 'vm1'");
await sql.query(
  `CREATE TEMPORARY TABLE copies WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1600)
     SELECT n, concat('copy-', n) AS id FROM numbers;
   INSERT INTO standardattributes (id, resource_type, revision_number) SELECT n, 'ports', 1 FROM copies;
   INSERT INTO ports (id, name, network_id, mac_address, admin_state_up, status, device_id, device_owner, standard_attr_id)
     SELECT copies.id, '', network_id, concat('fa:16:3e:00:', insert(n, 3, 0, ':')), 1, 'DOWN', '', '', n
     FROM copies, ports WHERE ports.id = ?;
   INSERT INTO securitygroupportbindings (port_id, security_group_id)
     SELECT id, security_group_id FROM copies, securitygroupportbindings WHERE port_id = ?`,
  [model?.id, model?.id],
);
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

t.ok(
  missingMemberships(new Map([...healthy].filter(([place]) => !place.startsWith('Port_Group')))).length > 0,
  'the check can fail',
);

const victims = {
  'the command': (command) => command.stop('SIGKILL'),
  'ovsdb-server': () => nb.process?.stop('SIGKILL').then(() => nb.resume()),
  MariaDB: () => sql.process?.stop('SIGKILL').then(() => sql.resume()),
};

for (const [victim, kill] of Object.entries(victims)) {
  for (const batch of [1, 2]) {
    await t.test(`${victim} is killed as batch ${batch} is being sent`, async (t) => {
      t.setTimeout(240_000);
      await nb.wipe();
      const command = sandbox.spawn(bin('ovnkeeper-sync'), [...cloud.configArgs, MODE, 'repair']);
      let batches = 0;
      let killing: Promise<unknown> | undefined;
      proxy.tap = (direction, chunk) => {
        const opensBatch =
          direction === 'toServer' && chunk.includes('"transact"') && chunk.includes('"table"');
        if (!opensBatch || ++batches !== batch) return;
        // Held back until the victim is dead, so that the command cannot outrun the signal.
        proxy.freeze();
        killing = kill(command).finally(() => proxy.thaw());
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
