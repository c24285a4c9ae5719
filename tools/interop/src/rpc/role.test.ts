// The same agent talks to neutron-rpc-server and to ovnkeeper-server, each on its own copy of one cloud.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { RpcTransport } from '@ovnkeeper/oslo-messaging';
import {
  fixture,
  RabbitMq,
  Sandbox,
  sriovAgentState,
  startReference,
  startServer,
  toIni,
  waitFor,
  withoutReference,
  type Reference,
} from '@ovnkeeper/testbed';
import t from 'tap';
import { NeutronApi } from '../api/neutron-api.js';
import { runAgent, type Played } from './run-agent.js';
import { report, scenario, type Device, type Resources } from './scenario.js';

const INSTANCE = { device_owner: 'compute:nova', device_id: '6f9619ff-8b86-4011-b42d-00c04fc964ff' };

async function createResources(api: NeutronApi): Promise<Resources> {
  const project = { project_id: 'sriov-project' };
  const policy = (name: string, more = {}) => api.create('qos/policies', { ...project, name, ...more });
  const everyRule = await policy('every-rule', { description: 'žluť', shared: true });
  const rules = {
    bandwidth_limit_rules: { max_kbps: 9000, max_burst_kbps: 100 },
    dscp_marking_rules: { dscp_mark: 10 },
    minimum_bandwidth_rules: { min_kbps: 1000 },
    minimum_packet_rate_rules: { min_kpps: 5, direction: 'any' },
    packet_rate_limit_rules: { max_kpps: 50 },
  };
  for (const [kind, rule] of Object.entries(rules))
    await api.create(`qos/policies/${everyRule.id}/${kind}`, rule);
  const [ofPort, ofNetwork] = [await policy('of-port'), await policy('of-network')];
  await policy('default', { project_id: 'another-project', is_default: true });

  async function network(vlan: number, more = {}) {
    const provider = {
      'provider:network_type': 'vlan',
      'provider:physical_network': 'physnet1',
      'provider:segmentation_id': vlan,
    };
    const { id } = await api.create('networks', { ...project, ...provider, ...more });
    await api.create('subnets', { ...project, network_id: id, ip_version: 4, cidr: '192.0.2.0/24' });
    await api.create('subnets', { ...project, network_id: id, ip_version: 6, cidr: '2001:db8::/64' });
    return id;
  }
  const [first, second] = [
    await network(1001, { qos_policy_id: ofNetwork.id, mtu: 1400 }),
    await network(1002),
  ];

  let cards = 0;
  async function port(host: string, fields: object): Promise<Device> {
    const slot = `0000:03:00.${++cards}`;
    const { id, mac_address } = await api.create('ports', {
      ...project,
      name: `vf-${cards}`,
      network_id: first,
      'binding:vnic_type': 'direct',
      'binding:host_id': host,
      'binding:profile': { pci_slot: slot, pci_vendor_info: '8086:1520', physical_network: 'physnet1' },
      ...fields,
    });
    return { id, mac: String(mac_address), slot };
  }
  const full = await port('compute7', {
    ...INSTANCE,
    qos_policy_id: ofPort.id,
    trusted: true,
    propagate_uplink_status: false,
    allowed_address_pairs: [{ ip_address: '192.0.2.200' }],
  });
  return {
    full,
    twin: await port('compute7', { network_id: second, mac_address: full.mac, port_security_enabled: false }),
    disabled: await port('compute7', { ...INSTANCE, admin_state_up: false, 'binding:vnic_type': 'macvtap' }),
    failed: await port('compute8', INSTANCE),
    unbound: await port('', {}),
    policyId: everyRule.id,
  };
}

async function waitForServer(url: string): Promise<void> {
  const transport = new RpcTransport({ url, exchange: 'neutron' });
  const stop = new AbortController();
  const running = transport.run(stop.signal);
  try {
    for (const topic of ['q-plugin', 'q-reports-plugin']) {
      const client = transport.client({ topic, timeoutMs: 2000 });
      await waitFor(`a server on ${topic}`, () => client.call('has_alive_neutron_server'), 300_000);
    }
  } finally {
    stop.abort();
    await running;
  }
}

/** What Nova last heard of each port, and what was last written to each path of Placement. */
async function requestsOf({ logDirectory }: Reference) {
  interface Logged {
    method: string;
    path: string;
    body: { events?: { tag: string }[]; traits?: string[]; inventories?: object } | null;
  }
  const lines = (await readFile(join(logDirectory, 'requests.jsonl'), 'utf8')).trim().split('\n');
  const requests = lines.map((line) => JSON.parse(line) as Logged);
  const events = requests
    .flatMap(({ body }) => body?.events ?? [])
    .map((event) => [event.tag, event] as const);
  const written = requests
    .filter(({ method, body }) => method === 'PUT' && (body?.traits ?? body?.inventories))
    .map(({ path, body }) => [path, body?.traits?.toSorted() ?? body?.inventories] as const);
  return { nova: Object.fromEntries(events), placement: Object.fromEntries(written) };
}

/** Policies, and the rules within each, come in whatever order SQL finds them. */
function inIdOrder(objects: Record<string, unknown>[]): Record<string, unknown>[] {
  const dataOf = (object: Record<string, unknown>) =>
    (object['versioned_object.data'] ?? {}) as { id?: string; rules?: Record<string, unknown>[] };
  for (const object of objects) inIdOrder(dataOf(object).rules ?? []);
  return objects.sort((a, b) => (dataOf(a).id ?? '').localeCompare(dataOf(b).id ?? ''));
}

/** Agents get random ids, and the two runs happen at different times. */
function comparable({ answer, rows }: Played): unknown {
  if (!Array.isArray(answer)) return { answer, rows };
  const items = answer as Record<string, unknown>[];
  const shapeOf = (value: unknown): string => String(value).replace(/[0-9a-f]/g, 'x');
  const varying = ['id', 'created_at', 'started_at', 'heartbeat_timestamp'];
  const masked = items.map((item) =>
    'agent_type' in item
      ? { ...item, ...Object.fromEntries(varying.map((key) => [key, shapeOf(item[key])])) }
      : item,
  );
  return { answer: inIdOrder(masked), rows };
}

t.setTimeout(1_200_000);
await t.test(
  "upstream's clients cannot tell the two servers apart",
  { skip: withoutReference },
  async (t) => {
    const sandbox = Sandbox.for(t);
    const rabbit = await RabbitMq.start(sandbox);
    const reference = await startReference(sandbox, {
      load: fixture('clouds/full'),
      switches: ['--rpc', '--no-northd'],
      overrides: {
        'DEFAULT.transport_url': rabbit.url,
        'DEFAULT.agent_down_time': 3600,
        'DEFAULT.send_events_interval': 1,
        'ml2.mechanism_drivers': 'ovn,sriovnicswitch',
      },
    });
    await waitForServer(rabbit.url);
    await runAgent(reference, rabbit.url, [
      report('the first agent', sriovAgentState('compute7')),
      { name: 'its bandwidth', until: 'SELECT 1 FROM agents WHERE resources_synced' },
    ]);
    const steps = scenario(await createResources(new NeutronApi(reference.apiUrl)));
    const recording = sandbox.freshPath('cloud');
    await reference.run('down', 'api', 'rpc');
    await reference.run('dump', recording);

    async function play(switches: string[], startOurs?: () => Promise<unknown>) {
      await reference.run('load', recording);
      await reference.run('up', '--no-api', '--no-northd', ...switches);
      await startOurs?.();
      await waitForServer(rabbit.url);
      const played = await runAgent(reference, rabbit.url, steps);
      await waitFor(
        'the last event to reach Nova',
        async () => Object.keys((await requestsOf(reference)).nova).length > 1,
      );
      return { played, requests: await requestsOf(reference) };
    }
    const theirs = await play(['--rpc']);
    const ours = await play([], async () => {
      const file = sandbox.path('rpc.conf');
      await writeFile(file, toIni({ 'DEFAULT.rpc_workers': 1 }));
      const server = await startServer(sandbox, reference, ['--config-file', file, '--role', 'rpc']);
      t.notMatch(server.process.stderr, /other settings/, 'declares the queues as Python did');
    });

    for (const [index, { name, until }] of steps.entries()) {
      t.strictSame(comparable(ours.played[index]!), comparable(theirs.played[index]!), name);
      if (until) t.equal(ours.played[index]?.answer, true, `${name}: it happens`);
    }
    t.strictSame(ours.requests, theirs.requests, 'Nova and Placement are told the same');
    t.equal(Object.keys(ours.requests.placement).length, 3);
  },
);
