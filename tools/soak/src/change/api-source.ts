// Upstream's own API worker, on the soak's databases, with seeded users.
import { Activity, faultsAfter, type Dice } from '@ovnkeeper/interop';
import {
  CuttingProxy,
  startReference,
  toIni,
  waitFor,
  type Reference,
  type Sandbox,
} from '@ovnkeeper/testbed';
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { HYPERVISOR } from '../rig/agent.js';
import { startSoakCloud, type SoakCloud } from '../rig/cloud.js';
import { GUEST_SUBNET, type Source } from './source.js';

const SETTINGS = { 'ovn.enable_distributed_floating_ip': true, 'ovn.dns_servers': '192.0.2.53' };
const START_TIMEOUT_MS = 300_000;

export async function apiSource(sandbox: Sandbox, dice: Dice, logs: string): Promise<Source> {
  // The reference makes an empty cloud, which then moves to servers that the soak can break.
  const reference = await startReference(sandbox, {
    switches: ['--no-api', '--no-northd'],
    overrides: SETTINGS,
  });
  const recording = sandbox.freshPath('empty');
  await reference.run('dump', recording);
  await reference.run('down', 'mariadb', 'nb', 'sb');
  const cloud = await startSoakCloud(sandbox, recording, {});
  await startApi(sandbox, reference, cloud, logs);

  const activity = await Activity.start(
    { ...cloud, apiUrl: reference.apiUrl },
    { seed: dice.hex(8), clients: 2 },
  );
  const { api } = activity;
  const create = (collection: string, fields: object): ReturnType<typeof api.create> =>
    api.create(collection, { project_id: 'soak', ...fields });

  return {
    cloud,
    // One worker answers the calls and handles the events, which would crowd the calls out.
    paceMs: { change: 1500, ports: 30_000, gateways: 120_000, guests: 90_000 },
    lasting: { networkId: (await create('networks', {})).id, routerId: (await create('routers', {})).id },
    async change() {
      const before = api.calls.length;
      await activity.run(1);
      return api.calls
        .slice(before)
        .map(({ method, error }) => (error ? 'API refused a call' : `API ${method}`));
    },
    async createGuest() {
      const { id: network_id } = await create('networks', { name: 'guest', port_security_enabled: false });
      // The metadata port takes the first free address.
      await create('subnets', { network_id, ip_version: 4, cidr: GUEST_SUBNET.cidr });
      const port = await create('ports', {
        network_id,
        fixed_ips: [{ ip_address: GUEST_SUBNET.guest }],
        device_owner: 'compute:nova',
        device_id: randomUUID(),
        'binding:host_id': HYPERVISOR,
      });
      return { id: port.id, networkId: network_id, mac: port.mac_address, instanceId: port.device_id };
    },
    async deleteGuest({ id, networkId }) {
      await api.delete('ports', id);
      await api.delete('networks', networkId);
    },
    writes: () => true,
    writesOvn: (table) => table !== 'NB_Global',
    excuses: (change) => faultsAfter(api.calls)(change) !== undefined,
  };
}

async function startApi(
  sandbox: Sandbox,
  reference: Reference,
  cloud: SoakCloud,
  logs: string,
): Promise<void> {
  // Upstream runs in a chroot, which cannot see the databases' Unix sockets.
  const overTcp = async ({ remote }: { remote: string }): Promise<string> =>
    (await CuttingProxy.start(sandbox, remote)).remote;
  const settings = {
    ...cloud.nova.overrides,
    'database.connection': cloud.sql.url,
    'ovn.ovn_nb_connection': (await Promise.all(cloud.cluster.members.map(overTcp))).join(','),
    'ovn.ovn_sb_connection': await overTcp(cloud.southbound),
  };
  await writeFile(join(dirname(reference.configFiles[0] ?? ''), 'soak.conf'), toIni(settings));

  const uwsgi = `env OS_NEUTRON_CONFIG_FILES=neutron.conf;ml2_conf.ini;soak.conf
    uwsgi --plugin python3 --module neutron.wsgi.api:application --py-sys-executable /usr/bin/python3
    --http-socket ${new URL(reference.apiUrl).host} --master --processes 1 --lazy-apps --enable-threads
    --need-app --no-orphans --buffer-size 65535 --disable-logging --add-header Connection:close`;
  const log = join(logs, 'api.log');
  const command = [reference.command, 'exec', ...uwsgi.split(/\s+/)];
  const api = sandbox.spawn('sh', ['-c', 'exec "$@" >"$0" 2>&1', log, ...command], { env: reference.env });
  const answers = async (): Promise<boolean> => (await fetch(`${reference.apiUrl}/v2.0/networks`)).ok;
  await waitFor("upstream's API", async () => !api.running || (await answers()), START_TIMEOUT_MS);
  if (!api.running) throw new Error(`upstream's API has ended: see ${log}`);
}
