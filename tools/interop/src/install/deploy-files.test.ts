// What can be said of the Containerfile and the Kubernetes example without running them.
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { repositoryRoot, run, Sandbox } from '@ovnkeeper/testbed';
import { validate } from 'dockerfile-utils';
import { DaemonSet, Deployment } from 'kubernetes-models/apps/v1';
import { CronJob } from 'kubernetes-models/batch/v1';
import t from 'tap';
import { containerfile } from './containerfile.js';
import { manifests } from './manifests.js';

await t.test('the linter finds nothing in the Containerfile', async (t) => {
  t.same(validate(containerfile), []);
  t.not(validate(containerfile.replace('--interval', '--intervall')).length, 0);
});

await t.test("the manifests fit Kubernetes' schemas", async (t) => {
  const models = { Deployment, CronJob, DaemonSet };
  t.same(
    manifests.map(({ kind }) => kind),
    Object.keys(models),
  );
  for (const manifest of manifests)
    t.doesNotThrow(() => new models[manifest.kind as keyof typeof models](manifest as never).validate());
});

// The schemas let a misspelt field pass, and the compiler does not.
await t.test('and have no unknown field', async (t) => {
  const sandbox = Sandbox.for(t);
  symlinkSync(join(repositoryRoot, 'node_modules'), sandbox.path('node_modules'));
  const source = manifests
    .map(
      (each) =>
        `(${JSON.stringify(each)}) satisfies import('kubernetes-models/${each.apiVersion}').I${each.kind};`,
    )
    .join('\n');
  const compile = (text: string) => {
    writeFileSync(sandbox.path('manifests.ts'), text);
    const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', 'manifests.ts'];
    return run(sandbox.path('node_modules/.bin/tsc'), flags, { cwd: sandbox.directory });
  };
  t.has(await compile(source), { status: 0, stdout: '' });
  t.match(await compile(source.replace('livenessProbe', 'livelinessProbe')), { stdout: 'livelinessProbe' });
});
