import { fixture, resavedDeployments, sampleDeployments, Sandbox } from '@ovnkeeper/testbed';
import { join } from 'node:path';
import t from 'tap';
import { loadAgentConfig } from '../src/index.js';

/** Recorded, but of no use to this agent. */
const unread = ['DEFAULT.agent_down_time', 'DEFAULT.metadata_workers'];

for (const [how, folder] of [['no change', fixture('configs')], ...resavedDeployments(Sandbox.for(t))]) {
  await t.test(`the sample deployments' agents read as in oslo.config, with ${how}`, async (t) => {
    for (const [name, { args, values }] of sampleDeployments('agent')) {
      const paths = args.map((arg) => (arg.startsWith('--') ? arg : join(folder ?? '', arg)));
      const settings = (await loadAgentConfig({ args: paths })).values();
      const expected = Object.entries(values).filter(([key]) => !unread.includes(key));
      const found = expected.map(([key]) => {
        const [group = '', option = ''] = key.split('.');
        return [key, settings[group][option] ?? null];
      });
      t.strictSame(found, expected, name);
    }
  });
}
