// The sync's damage rounds, on the recording of each older release. They are too costly for the quick tests.
import { join } from 'node:path';
import { repositoryRoot } from '@ovnkeeper/testbed';
import t from 'tap';

t.setTimeout(5_400_000);

const script = join(repositoryRoot, 'apps/sync-util/dist/test/support/damage-cloud.js');
for (const cloud of ['zed-full', '2024.1-full', '2024.2-basic', '2025.1-full', '2025.2-basic', '2026.1-full'])
  await t.spawn(process.execPath, [script, cloud], { timeout: 900_000 }, cloud);
