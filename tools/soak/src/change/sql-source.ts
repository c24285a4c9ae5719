// Plays an API whose every write to OVN is lost: it commits to SQL, and the servers must do the rest.
import { Dice } from '@ovnkeeper/interop';
import type { Sandbox } from '@ovnkeeper/testbed';
import { HYPERVISOR } from '../rig/agent.js';
import { startSoakCloud } from '../rig/cloud.js';
import { NeutronTables } from './neutron-tables.js';
import { GUEST_SUBNET, type GuestPort, type Source } from './source.js';
import { createPort, createServer, SQL_CHANGES, type Project } from './sql-changes.js';

const FIRST_PORTS = 60;

const WRITTEN_TABLES =
  `standardattributes ovn_revision_numbers networks networksegments networksecuritybindings
  subnets dnsnameservers ports ml2_port_bindings ml2_port_binding_levels portsecuritybindings ipallocations
  provisioningblocks securitygroupportbindings securitygrouprules routerroutes floatingips`.split(/\s+/);

const FIND_PROJECT = `
  SELECT n.project_id AS id, n.id AS networkId, s.id AS subnetId, r.id AS routerId
  FROM networks n JOIN subnets s ON s.network_id = n.id JOIN routers r
  WHERE n.name = 'front' AND s.ip_version = 4 AND r.name = 'main'`;

export async function sqlSource(sandbox: Sandbox, dice: Dice): Promise<Source> {
  // Nobody else writes to OVN, so there is no need to wait a minute for them.
  const cloud = await startSoakCloud(sandbox, 'full-distributed', { 'ovnkeeper.grace_period': 5 });
  const transact = <Result>(work: (tables: NeutronTables) => Promise<Result>): Promise<Result> =>
    NeutronTables.transact(cloud.sql, work);
  const project = dice.pick(await cloud.sql.query<Project>(FIND_PROJECT));
  await transact(async (tables) => {
    for (let count = 0; count < FIRST_PORTS; count++) await createServer(tables, project, dice);
  });
  const guestDice = new Dice(dice.hex(8));

  return {
    cloud,
    paceMs: { change: 700, ports: 2000, gateways: 40_000, guests: 20_000 },
    lasting: project,
    async change() {
      const [name, change] = dice.pick(Object.entries(SQL_CHANGES));
      await transact((tables) => change(tables, project, dice));
      return name;
    },
    createGuest: () => transact((tables) => createGuest(tables, project.id, guestDice)),
    deleteGuest: ({ networkId }) =>
      transact(async (tables) => {
        for (const table of ['ports', 'subnets', 'networksegments'])
          await tables.delete(table, 'network_id', networkId);
        await tables.delete('networks', 'id', networkId);
      }),
    writes: (table) => WRITTEN_TABLES.includes(table),
    writesOvn: () => false,
    excuses: () => false,
  };
}

async function createGuest(tables: NeutronTables, project_id: string, dice: Dice): Promise<GuestPort> {
  const network = { project_id, name: 'guest', status: 'ACTIVE', admin_state_up: true, mtu: 1442 };
  const network_id = await tables.create('networks', network, 'networks');
  await tables.insert('networksecuritybindings', { network_id, port_security_enabled: false });
  const segmentation_id = dice.between(3000, 1_000_000);
  await tables.create('networksegments', { network_id, network_type: 'geneve', segmentation_id });
  const subnet = {
    project_id,
    network_id,
    name: '',
    ip_version: 4,
    cidr: GUEST_SUBNET.cidr,
    enable_dhcp: true,
  };
  const place = {
    id: project_id,
    networkId: network_id,
    subnetId: await tables.create('subnets', subnet, 'subnets'),
  };

  const owner = { device_owner: 'network:distributed', device_id: `ovnmeta-${network_id}` };
  await createPort(tables, place, dice, { name: '', address: GUEST_SUBNET.metadata, owner });
  return createPort(tables, place, dice, { name: 'guest', address: GUEST_SUBNET.guest, host: HYPERVISOR });
}
