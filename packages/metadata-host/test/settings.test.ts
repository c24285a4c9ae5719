import { readFileSync } from 'node:fs';
import { loadAgentConfig, metadataAgentOptions } from '@ovnkeeper/metadata-host';
import { loadConfig, sampleConfig } from '@ovnkeeper/oslo-config';
import { fixture } from '@ovnkeeper/testbed';
import t from 'tap';
import { socketMode } from '../src/proxy-account.js';
import { flavourOf, novaOptions, southboundConnection, vswitchConnection } from '../src/settings.js';

const withEnv = async (env: Record<string, string>) =>
  (await loadConfig({ options: metadataAgentOptions, env })).values();

await t.test("reads each deployment's agent files as oslo.config does", async (t) => {
  const expected: Record<string, { args: string[]; values: object }> = JSON.parse(
    readFileSync(fixture('configs/expected.json'), 'utf8'),
  );
  const agents = Object.entries(expected).filter(([name]) => name.endsWith(' agent'));
  t.equal(agents.length, 5);
  for (const [name, { args, values }] of agents) {
    const paths = args.map((arg) => (arg.startsWith('--') ? arg : fixture(`configs/${arg}`)));
    const config = await loadAgentConfig({ args: paths });
    const found = Object.keys(values).map((key) => [key, config.get(key as never) ?? null]);
    t.strictSame(Object.fromEntries(found), values, name);

    const settings = config.values();
    t.equal(flavourOf(settings), name === 'devstack agent' ? 'neutron' : 'metadata');
    t.strictSame(southboundConnection(settings).remotes, values['ovn.ovn_sb_connection']);
    t.equal(novaOptions(settings).sharedSecret, values['DEFAULT.metadata_proxy_shared_secret']);
  }
});

await t.test('refuses other extensions by name', async (t) => {
  const settings = await withEnv({ OS_AGENT__EXTENSIONS: 'metadata, qos_hwol,ovn-bgp' });
  t.throws(() => flavourOf(settings), /not qos_hwol, ovn-bgp/);
});

await t.test('each flavour has its own default for the local database', async (t) => {
  t.match(vswitchConnection(await withEnv({})).remotes, [/^unix:/]);
  const extended = await withEnv({ OS_AGENT__EXTENSIONS: 'metadata' });
  t.strictSame(vswitchConnection(extended).remotes, ['tcp:127.0.0.1:6640']);
});

await t.test('an ssl: remote without its files is refused', async (t) => {
  const settings = await withEnv({ OS_OVN__OVN_SB_CONNECTION: 'ssl:sb.example:6642' });
  t.throws(() => southboundConnection(settings), /needs \[ovn\] ovn_sb_private_key/);
});

await t.test("builds Nova's address and TLS from the options", async (t) => {
  const settings = await withEnv({
    OS_DEFAULT__NOVA_METADATA_HOST: '2001:db8::1',
    OS_DEFAULT__NOVA_METADATA_PROTOCOL: 'https',
    OS_DEFAULT__AUTH_CA_CERT: '/ca.pem',
    OS_DEFAULT__NOVA_CLIENT_CERT: '/cert.pem',
    OS_DEFAULT__NOVA_CLIENT_PRIV_KEY: '/key.pem',
    OS_METADATA_HAPROXY__TIMEOUT_SERVER: '90',
  });
  t.strictSame(novaOptions(settings), {
    url: 'https://[2001:db8::1]:8775',
    sharedSecret: '',
    tls: { insecure: false, caFile: '/ca.pem', certFile: '/cert.pem', keyFile: '/key.pem' },
    timeoutMs: 90_000,
  });
  const env = { REQUESTS_CA_BUNDLE: '/bundle.pem' };
  t.equal(novaOptions(settings, env).tls?.caFile, '/ca.pem');
  const unnamed = await withEnv({ OS_DEFAULT__NOVA_METADATA_PROTOCOL: 'https' });
  t.equal(novaOptions(unnamed, env).tls?.caFile, '/bundle.pem', 'as Python would');
  for (const host of ['http://nova.example', 'nova.example:8775', '', 'a b']) {
    const bad = await withEnv({ OS_DEFAULT__NOVA_METADATA_HOST: host });
    t.throws(() => novaOptions(bad), /nova_metadata_host must be/, host);
  }
});

await t.test('deduces the narrowest socket mode that lets haproxy in', async (t) => {
  const modeFor = (user: number, group: number, choice: 'deduce' | 'all' = 'deduce') =>
    socketMode(
      choice,
      { user: { id: user, name: 'u' }, group: { id: group, name: 'g' } },
      { uid: 42, gid: 43 },
    );
  t.strictSame(
    [modeFor(42, 1), modeFor(0, 1), modeFor(1, 43), modeFor(1, 1), modeFor(42, 43, 'all')],
    [0o644, 0o644, 0o664, 0o666, 0o666],
  );
});

await t.test('the options make a sample file', async (t) => {
  t.match(sampleConfig(metadataAgentOptions), /\[metadata_haproxy\][^[]*timeout_server = 32/);
});
