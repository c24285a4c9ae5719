import t from 'tap';
import { loadSettings } from '../src/index.js';

await t.test('warns of an endpoint_override that Neutron ignores', async (t) => {
  const url = 'http://192.0.2.1';
  const env = {
    OS_NOVA__ENDPOINT_OVERRIDE: url,
    OS_IRONIC__ENDPOINT_OVERRIDE: url,
    OS_PLACEMENT__ENDPOINT_OVERRIDE: '',
  };
  const warnings: string[] = [];
  await loadSettings({ args: [], env, warn: (message) => warnings.push(message) });
  t.equal(warnings.length, 1);
  t.match(warnings[0], /^\[nova\] endpoint_override .*Neutron ignores it/);
});
