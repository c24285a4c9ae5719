import { fixture } from '@ovnkeeper/checkout';
import { Sandbox } from '@ovnkeeper/testing';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ConfigError, loadConfig, type Options } from '../src/index.js';

interface Case {
  name: string;
  files?: Record<string, string>;
  args: string[];
  env?: Record<string, string>;
  loadError?: string;
  values?: Record<string, unknown>;
  errors?: Record<string, string>;
}

const { options, cases } = JSON.parse(readFileSync(fixture('vectors/oslo-config.json'), 'utf8')) as {
  options: Options;
  cases: Case[];
};
const sandbox = Sandbox.for(t);

for (const { name, files = {}, args, env = {}, loadError, values = {}, errors = {} } of cases) {
  const cwd = sandbox.freshPath('case');
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  }
  await t.test(name, async (t) => {
    const loading = loadConfig({ options, args, env, cwd });

    if (name === 'byte order mark') {
      const secret = (await loading).get('DEFAULT.metadata_proxy_shared_secret');
      t.equal(secret, 'jbwwssc', 'a byte order mark is accepted, where oslo.config refuses it');
    } else if (loadError) {
      await t.rejects(loading, ConfigError);
    } else {
      const config = await loading;
      for (const [key, value] of Object.entries(values)) t.strictSame(config.get(key) ?? null, value, key);
      for (const key of Object.keys(errors)) t.throws(() => config.get(key), ConfigError, key);
    }
  });
}
