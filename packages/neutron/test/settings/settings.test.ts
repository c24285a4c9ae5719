import { secretsIn } from '@ovnkeeper/oslo-config';
import { fixture, resavedDeployments, sampleDeployments, Sandbox } from '@ovnkeeper/testbed';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import {
  defaultSettings,
  hasExtensionDriver,
  hasServicePlugin,
  loadNeutronConfig,
  loadSettings,
  neutronOptions,
} from '../../src/settings/index.js';
import { needToFragOption } from '../../src/settings/settings.js';

const sandbox = Sandbox.for(t);
const cwd = fixture('configs');
const servers = sampleDeployments('server');
const withNulls = (value: unknown) => JSON.parse(JSON.stringify(value ?? null, (_, item) => item ?? null));

for (const [name, { args, values, nova_auth = {} }] of servers) {
  await t.test(`reads ${name}`, async (t) => {
    const config = await loadNeutronConfig({ args, cwd, warn: (slip) => t.fail(slip) });
    const settings = config.values();
    for (const [key, value] of Object.entries(values)) {
      t.strictSame(withNulls(config.get(key as keyof typeof neutronOptions)), value, key);
    }
    const { section, ...auth } = nova_auth;
    t.equal(settings.nova.auth_section ?? 'nova', section);
    t.hasStrict(settings.nova, auth);
    t.ok(
      secretsIn(neutronOptions, settings).includes(auth.password ?? auth.application_credential_secret ?? ''),
    );
  });
}

for (const [how, copy] of resavedDeployments(sandbox)) {
  await t.test(`the deployments read the same with ${how}`, async (t) => {
    for (const [name, { args }] of servers) {
      t.strictSame(await loadSettings({ args, cwd: copy }), await loadSettings({ args, cwd }), name);
    }
  });
}

await t.test('lists and dictionaries keep their inner structure', async (t) => {
  const args = [
    '--ovn-ovn_nb_connection=ssl:[2001:db8::1]:6641, tcp:192.0.2.1:6641',
    '--ovn-ovn_dhcp4_global_options=wpad:192.0.2.5;192.0.2.6,ntp_server:',
  ];
  const { ovn } = await loadSettings({ args });
  t.strictSame(ovn.ovn_nb_connection, ['ssl:[2001:db8::1]:6641', 'tcp:192.0.2.1:6641']);
  t.strictSame(ovn.ovn_dhcp4_global_options, { wpad: '192.0.2.5;192.0.2.6', ntp_server: '' });
});

await t.test("upstream's flags are accepted, also those that have no effect here", async (t) => {
  const args = `--SECURITYGROUP-noenable_security_group --SECURITYGROUP-enable_ipset --ml2-path_mtu 9000
    --ml2-tenant_network_types vlan --database-use_db_reconnect --ovn-ovsdb_log_level DEBUG --nouse-syslog
    --log-config-append /etc/log.conf --logfile x.log`.split(/\s+/);
  t.hasStrict(await loadSettings({ args }), {
    securitygroup: { enable_security_group: false },
    DEFAULT: { log_file: 'x.log' },
  });
});

await t.test("a server finds its files as Neutron's do", async (t) => {
  const etc = sandbox.freshPath('etc');
  mkdirSync(join(etc, 'plugins/ml2'), { recursive: true });
  writeFileSync(join(etc, 'neutron.conf'), '[DEFAULT]\ndns_domain = one\n');
  writeFileSync(join(etc, 'plugins/ml2/ml2_conf.ini'), '[DEFAULT]\ndns_domain = two\n');
  const domainWith = async (env: object) => {
    const source = {
      args: ['--config-dir', join(etc, 'plugins')],
      env: { OS_NEUTRON_CONFIG_DIR: etc, ...env },
    };
    return (await loadSettings({ ...source, defaults: 'server' })).DEFAULT.dns_domain;
  };
  t.equal(await domainWith({}), 'two');
  t.equal(await domainWith({ OS_NEUTRON_CONFIG_FILES: 'plugins/ml2/ml2_conf.ini; neutron.conf' }), 'one');
});

await t.test("a mistake in Nova's credentials stops only a command that uses them", async (t) => {
  const settings = await loadSettings({ args: ['--nova-password=pa$sword'] });
  t.throws(() => settings.nova.password, { name: 'ConfigError' });
});

await t.test('plugins are known by alias and by class path', async (t) => {
  const settings = defaultSettings({
    DEFAULT: { service_plugins: ['qos', 'neutron.services.ovn_l3.plugin.OVNL3RouterPlugin'] },
    ml2: { extension_drivers: ['dns_domain_ports'] },
  });
  const plugins = (['qos', 'ovn-router', 'router'] as const).map((name) => hasServicePlugin(settings, name));
  t.strictSame(plugins, [true, true, false]);
  const drivers = (['dns', 'dns_domain_keywords', 'qos'] as const).map((name) =>
    hasExtensionDriver(settings, name),
  );
  t.strictSame(drivers, [true, false, false]);
});

await t.test("a slip in a plugin's name is refused, and another project's plugin is not", async (t) => {
  const load = (plugins: string) => loadSettings({ args: [], env: { OS_DEFAULT__SERVICE_PLUGINS: plugins } });
  for (const slip of [
    'PVLAN',
    'pvlan.',
    'pvlan # new',
    'other;pvlan',
    'other\npvlan',
    '"pvlan"',
    'ｐｖｌａｎ',
  ]) {
    await t.rejects(load(`qos,${slip}`), { message: /service_plugins has .* write exactly pvlan,/ }, slip);
  }
  await t.rejects(loadSettings({ args: ['--ml2-extension_drivers=port-security'] }), /exactly port_security/);
  await t.resolves(load('ovn-vpnaas, firewall_v2,,neutron.services.qos.qos_plugin.QoSPlugin,vendor.log'));
});

await t.test('every option in use has help', async (t) => {
  const unexplained = Object.entries(neutronOptions).filter(
    ([, option]) => !('help' in option || 'ignored' in option),
  );
  t.strictSame(unexplained, []);
});

await t.test('a bad value of an option that only older releases read is a warning', async (t) => {
  const file = sandbox.path('frag.conf');
  const read = async (text: string) => {
    writeFileSync(file, `[ovn]\novn_emit_need_to_frag = ${text}\n`);
    const warnings: string[] = [];
    const settings = await loadSettings({
      args: [`--config-file=${file}`],
      defaults: 'sync',
      warn: (slip) => warnings.push(slip),
    });
    return [needToFragOption(settings), warnings.join()];
  };
  t.strictSame(await read('False'), [false, '']);
  const [value, warning] = await read('maybe');
  t.equal(value, undefined);
  t.match(warning, /frag\.conf:2: \[ovn\] ovn_emit_need_to_frag .*it is ignored$/);
});
