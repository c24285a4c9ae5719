import { readFile } from 'node:fs/promises';
import { toIni } from '@ovnkeeper/testbed';
import { adminPassword } from '../openstack/services.js';
import type { Stack } from './stack.js';

export interface TestResult {
  name: string;
  outcome: 'passed' | 'skipped' | 'failed';
  seconds: number;
  detail: string;
}

/** The network API tests of Tempest and of neutron-tempest-plugin. */
export class Tempest {
  readonly #stack: Stack;
  readonly #command: string[];

  private constructor(stack: Stack, command: string[]) {
    this.#stack = stack;
    this.#command = command;
  }

  static async configure(stack: Stack): Promise<Tempest> {
    const publicNetwork = await stack.createPublicNetwork();
    const extensions = await stack.api.list('extensions', '');
    const absent = ['nova', 'glance', 'cinder', 'swift'].map((name) => [`service_available.${name}`, false]);
    const config = toIni({
      'DEFAULT.log_file': '/ref/log/tempest.log',
      'oslo_concurrency.lock_path': '/tmp',
      'auth.admin_username': 'admin',
      'auth.admin_password': adminPassword,
      'auth.admin_project_name': 'admin',
      'auth.admin_domain_name': 'Default',
      'auth.create_isolated_networks': false,
      'identity.uri_v3': `${stack.keystone.url}/v3`,
      'service-clients.http_timeout': 300,
      'service_available.neutron': true,
      ...Object.fromEntries(absent),
      'network.public_network_id': publicNetwork.id,
      'network.floating_network_name': publicNetwork.name,
      'network-feature-enabled.api_extensions': extensions.map(({ alias }) => String(alias)).join(),
      'network-feature-enabled.port_security': true,
      'network-feature-enabled.ipv6_subnet_attributes': true,
      'neutron_plugin_options.available_type_drivers': 'geneve,vlan,flat,vxlan,local',
      'neutron_plugin_options.provider_vlans': 'physnet1',
      'neutron_plugin_options.provider_net_base_segm_id': 1,
      'neutron_plugin_options.firewall_driver': 'ovn',
      'neutron_plugin_options.create_shared_resources': true,
      'neutron_plugin_options.dns_domain': 'cloud.example.org',
    });
    return new Tempest(stack, [
      'env',
      'TEMPEST_CONFIG_DIR=/',
      `TEMPEST_CONFIG=${await stack.writeInChroot('tempest.conf', config)}`,
      ...(await stack.python('run-tempest.py')),
    ]);
  }

  async list(): Promise<string[]> {
    return (await this.#stack.neutron.run('exec', ...this.#command, 'list')).trim().split('\n');
  }

  /** Each result is in `file` as soon as it is known. A worker runs one class at a time. */
  async run(names: readonly string[], workers: number, file: string): Promise<TestResult[]> {
    const list = await this.#stack.writeInChroot('tests.txt', names.join('\n'));
    const { command, env } = this.#stack.neutron;
    const appending = ['-c', 'exec "$@" >>"$0"', file, command, 'exec'];
    const { status, stderr } = await this.#stack.sandbox.spawn(
      'sh',
      [...appending, ...this.#command, String(workers), list],
      { env },
    ).finished;
    if (status !== 0) throw new Error(`Tempest exited ${status}: ${stderr}`);
    return readResults(file);
  }
}

/** A test that failed once has failed, though it may also have passed before its class was torn down. */
export async function readResults(file: string): Promise<TestResult[]> {
  const results = new Map<string, TestResult>();
  for (const line of (await readFile(file, 'utf8')).split('\n').filter(Boolean)) {
    const result = JSON.parse(line) as TestResult;
    if (results.get(result.name)?.outcome !== 'failed') results.set(result.name, result);
  }
  return [...results.values()];
}
