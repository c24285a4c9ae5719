import { fixture } from '@ovnkeeper/checkout';
import { loadSettings, neutronOptions } from '@ovnkeeper/neutron';
import { ConfigError, resolveSqlConnection, secretsIn } from '@ovnkeeper/oslo-config';
import { describeError } from '@ovnkeeper/service';
import { readFileSync, writeFileSync } from 'node:fs';
import { mutateBytes } from '../mutate.js';
import type { Random } from '../random.js';
import { inside, isPlainError, type Target } from '../target.js';

const { maskText } = (await import(
  inside('@ovnkeeper/oslo-config', 'secrets.js')
)) as typeof import('../../../../packages/oslo-config/src/secrets.js');
const { parseTransportUrl } = (await import(
  inside('@ovnkeeper/oslo-messaging', 'transport-url.js')
)) as typeof import('../../../../packages/oslo-messaging/src/transport-url.js');
const { resolveOptions } = (await import(
  inside('@ovnkeeper/oslo-messaging', 'rabbit-options.js')
)) as typeof import('../../../../packages/oslo-messaging/src/rabbit-options.js');
const { parseRemotes } = (await import(
  inside('@ovnkeeper/ovsdb', 'net/remote.js')
)) as typeof import('../../../../packages/ovsdb/src/net/remote.js');

const files = ['charms', 'devstack', 'kolla-ansible', 'openstack-helm'].map((deployment) =>
  Buffer.concat(
    ['neutron.conf', 'ml2_conf.ini'].map((name) => readFileSync(fixture(`configs/${deployment}/${name}`))),
  ),
);

/** Values that refer to each other, which the recorded files hardly have. */
function references(random: Random): Buffer {
  const [length, width] = [random.size(5000), random.size(3)];
  const lines = Array.from({ length }, (_, n) => `v${n} = ${`\${v${n + 1}}`.repeat(width)}`);
  return Buffer.from(
    `[DEFAULT]\nhost = $v0\n${lines.join('\n')}\nv${length} = ${'x'.repeat(random.size(10_000))}\n`,
  );
}

export const config: Target = {
  valid: files,
  generate: (random) => mutateBytes(random, random.oneIn(50) ? references(random) : random.pick(files)),
  async parse(input, file) {
    writeFileSync(file, input);
    secretsIn(neutronOptions, await loadSettings({ args: ['--config-file', file], warn: () => {} }));
  },
  isOwnError: (error) => error instanceof ConfigError,
};

/** Nothing connects to what these name. */
const urls = [
  'mysql+pymysql://neutron:p%40ss/w?rd@db.example:3306/neutron?charset=utf8&connect_timeout=5',
  'mysql://neutron@[2001:db8::1]/neutron?ssl_verify_cert=true&ssl_ca=ca.pem&password=secret',
  'rabbit://user:secret@mq1.example:5672,user:secret@[2001:db8::1]:5672/vhost?ssl=1&rabbit_retry_interval=2',
  `ssl:[2001:db8::1]:6641,tcp:ovn.example:6641,unix:ovnnb.sock,cid:00000000-0000-4000-8000-000000000000`,
  readFileSync(fixture('configs/rhoso/my.cnf'), 'utf8'),
].map((text) => Buffer.from(text));

export const url: Target = {
  valid: urls,
  generate: (random) => mutateBytes(random, random.pick(urls)),
  async parse(input, file) {
    const text = input.toString();
    // Whatever hides passwords meets every URL, valid or not.
    maskText(text, 'url');
    secretsIn({ 'DEFAULT.url': { type: 'string', secret: 'url' } }, { DEFAULT: { url: text } });
    describeError(text);
    if (text.startsWith('r')) return resolveOptions({}, parseTransportUrl(text).query);
    if (text.startsWith('s')) return parseRemotes(text);
    if (text.startsWith('m')) return resolveSqlConnection({ connection: text });
    writeFileSync(file, input);
    return resolveSqlConnection({ connection: `mysql:///neutron?read_default_file=${file}` });
  },
  isOwnError: (error) => ['ConfigError', 'ConnectionError'].includes(error.name) || isPlainError(error),
};
