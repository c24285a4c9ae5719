import { readFile, writeFile } from 'node:fs/promises';
import { bin, freePort, run, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { MODE, startRecorded, sync } from './support/command.js';

const sandbox = Sandbox.for(t);
const cloud = await startRecorded(sandbox, 'basic');

function failsWith(t, { status, stdout, stderr }, message: RegExp, expectedStatus = 1) {
  t.equal(status, expectedStatus);
  t.equal(stdout, '');
  t.match(stderr, message);
  t.equal(stderr.trimEnd().split('\n').length, 1, 'one line');
  t.notMatch(stderr, /sandbox-secret|hunter2/);
}

await t.test('an unreachable server', async (t) => {
  const port = await freePort();
  failsWith(
    t,
    await sync(cloud, '--ovn-ovn_nb_connection', `tcp:127.0.0.1:${port}`),
    /ovn_nb_connection.*127\.0\.0\.1/,
  );
  const url = cloud.sql.url.replace(String(cloud.sql.port), String(port));
  failsWith(t, await sync(cloud, '--database-connection', url), /cannot reach Neutron's database/);
});

await t.test('a wrong password', async (t) => {
  const url = cloud.sql.url.replace('sandbox-secret', 'hunter2');
  failsWith(t, await sync(cloud, '--database-connection', url), /denied|password/i);
});

await t.test('NB and SB swapped', async (t) => {
  const swapped = ['--ovn-ovn_nb_connection', cloud.sb.remote, '--ovn-ovn_sb_connection', cloud.nb.remote];
  failsWith(t, await sync(cloud, ...swapped), /swapped/);
});

await t.test('a bad option is named with its file and line', async (t) => {
  const file = sandbox.path('bad.conf');
  await writeFile(file, '[ovn]\n\ndhcp_default_lease_time = soon\n');
  failsWith(t, await sync(cloud, '--config-file', file), /bad\.conf:3.*dhcp_default_lease_time/);
  await writeFile(file, '[ovn]\nneutron_sync_mode = add\n');
  failsWith(t, await sync(cloud, '--config-file', file), /bad\.conf:2.*neutron_sync_mode/);
});

await t.test('mode off, foreign plugins and a missing ML2 file are refused', async (t) => {
  failsWith(t, await sync(cloud, MODE, 'off'), /"off"/);
  failsWith(t, await sync(cloud, '--sync_plugin', 'octavia_sync'), /octavia_sync/);
  failsWith(t, await sync(cloud, '--migration_plugin', 'vpnaas'), /vpnaas/);
  failsWith(t, await sync(cloud, '--ml2-mechanism_drivers', 'openvswitch'), /mechanism_drivers/);
});

await t.test('bad flags exit 2', async (t) => {
  failsWith(t, await sync(cloud, '--colour'), /--colour/, 2);
  failsWith(t, await sync(cloud, MODE, 'mend'), /mend/, 2);
  failsWith(t, await sync(cloud, 'apply', 'old', '--save-plan', 'new'), /--save-plan/, 2);
  failsWith(t, await sync(cloud, '--only', 'volume:1'), /securityGroup/, 2);
});

await t.test('files that are not plans or journals', async (t) => {
  const [conf = ''] = cloud.configFiles.slice(-1);
  failsWith(t, await sync(cloud, 'apply', conf), /is not an ovnkeeper plan/);
  failsWith(t, await sync(cloud, 'undo', conf), /is not an ovnkeeper journal/);
  failsWith(t, await sync(cloud, MODE, 'repair', '--journal', conf), /is not an ovnkeeper journal/);
  failsWith(t, await sync(cloud, 'undo', sandbox.path('absent')), /absent/);
  t.equal((await sync(cloud)).status, 0, 'the config file is intact');
});

await t.test('without --config-file, the default files are searched for', async (t) => {
  const env = { HOME: sandbox.directory };
  const texts = await Promise.all(cloud.configFiles.map((file) => readFile(file, 'utf8')));
  await writeFile(sandbox.path('neutron.conf'), texts.join('\n'));
  t.match(await run(bin('ovnkeeper-sync'), [], { env }), { status: 0, stdout: /^No differences/m });
});

await t.test('a schema that is not the known one', async (t) => {
  await cloud.sql.query(
    "UPDATE alembic_version SET version_num = 'f00d' LIMIT 1; ALTER TABLE ports DROP COLUMN device_owner",
  );
  failsWith(t, await sync(cloud), /schema|device_owner|f00d/);
});
