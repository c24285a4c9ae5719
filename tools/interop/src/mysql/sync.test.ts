// The sync's own tests, with MySQL in the place of MariaDB. MYSQL_PREFIX names the folder that holds bin/mysqld.
import { join } from 'node:path';
import { repositoryRoot, run } from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(3_600_000);
const prefix = process.env.MYSQL_PREFIX;
const skip = prefix ? false : 'MYSQL_PREFIX is not set';

const FILES = [
  'packages/neutron/dist/test/db/connect.test.js',
  'packages/neutron/dist/test/model/revisions.test.js',
  'packages/neutron/dist/test/repairs/repairs.test.js',
  'packages/neutron/dist/test/gateways/sync.test.js',
  'apps/sync-util/dist/test/cloud-full.test.js',
  'apps/sync-util/dist/test/cloud-per-segment.test.js',
  'apps/sync-util/dist/test/command.test.js',
  'apps/sync-util/dist/test/errors.test.js',
  'apps/sync-util/dist/test/interrupted.test.js',
];

/** Plain MySQL has none of its variables. */
const WITHOUT_GALERA = { TAP_GREP: '/wsrep/', TAP_INVERT: '1' };

for (const file of FILES) {
  await t.test(file, { skip, timeout: 1_800_000 }, async (t) => {
    const { status, stdout } = await run(process.execPath, [join(repositoryRoot, file)], {
      env: { TESTBED_MYSQL: prefix ?? '', TAP_TIMEOUT: '1800', ...WITHOUT_GALERA },
    });
    t.equal(status, 0, 'passes on MySQL', { output: stdout.replace(/^ *ok .*\n/gm, '') });
    t.comment(/(?<=^# )\{ total.*/m.exec(stdout)?.[0]);
  });
}
