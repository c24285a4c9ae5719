// The sync's own tests and some of the server's, with MySQL in the place of MariaDB.
import { join } from 'node:path';
import { mySql, repositoryRoot, run } from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(3_600_000);

const FILES = [
  'packages/neutron/dist/test/db/connect.test.js',
  'packages/neutron/dist/test/store/revisions.test.js',
  'packages/neutron/dist/test/repairs/repairs.test.js',
  'packages/neutron/dist/test/gateways/sync.test.js',
  'apps/sync-util/dist/test/cloud-full.test.js',
  'apps/sync-util/dist/test/cloud-per-segment.test.js',
  'apps/sync-util/dist/test/command.test.js',
  'apps/sync-util/dist/test/errors.test.js',
  'apps/sync-util/dist/test/interrupted.test.js',
  // These connect with the grants of docs/security.md, as the repairs do.
  'apps/ctl/dist/test/commands.test.js',
  'apps/server/dist/test/adoption.test.js',
  'packages/controller/dist/test/gateways/hosts.test.js',
  'packages/controller/dist/test/periodic/periodic.test.js',
];

/** Plain MySQL has none of its variables. */
const WITHOUT_GALERA = { TAP_GREP: '/wsrep/', TAP_INVERT: '1' };

for (const file of FILES) {
  await t.test(file, { skip: mySql.skip, timeout: 1_800_000 }, async (t) => {
    const { status, stdout } = await run(process.execPath, [join(repositoryRoot, file)], {
      env: { TESTBED_MYSQL: mySql.prefix, TAP_TIMEOUT: '1800', ...WITHOUT_GALERA },
    });
    t.equal(status, 0, 'passes on MySQL', { output: stdout.replace(/^ *ok .*\n/gm, '') });
    t.comment(/(?<=^# )\{ total.*/m.exec(stdout)?.[0]);
  });
}
