// Switch ports as Neutron writes them, and the update that one gets when it comes up.
import { createHash } from 'node:crypto';
import { wire, type OvsdbAccess } from '@ovnkeeper/testbed';

export const ZERO_UUID = '00000000-0000-0000-0000-000000000000';
const PORTS_PER_SWITCH = 50;
const SWITCHES_PER_TRANSACTION = 20;

function uuidFor(kind: string, number: number): string {
  const hex = createHash('md5').update(`${kind} ${number}`).digest('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function portUuid(number: number): string {
  return uuidFor('row', number);
}

export function portRow(number: number): Record<string, unknown> {
  const network = Math.floor(number / PORTS_PER_SWITCH);
  const octets = [(number >> 16) & 255, (number >> 8) & 255, number & 255];
  const ip = `10.${octets.join('.')}`;
  const address = `fa:16:3e:${octets.map((octet) => octet.toString(16).padStart(2, '0')).join(':')} ${ip}`;
  return {
    name: uuidFor('port', number),
    addresses: address,
    port_security: address,
    enabled: true,
    up: false,
    options: wire.map({
      mcast_flood_reports: 'true',
      'requested-chassis': `compute-${number % 500}.example.org`,
    }),
    external_ids: wire.map({
      'neutron:cidrs': `${ip}/24`,
      'neutron:device_id': uuidFor('server', number),
      'neutron:device_owner': 'compute:nova',
      'neutron:host_id': `compute-${number % 500}.example.org`,
      'neutron:mtu': '',
      'neutron:network_name': `neutron-${uuidFor('network', network)}`,
      'neutron:port_capabilities': '',
      'neutron:port_name': `port-${number}`,
      'neutron:project_id': uuidFor('project', network % 200).replaceAll('-', ''),
      'neutron:revision_number': '1',
      'neutron:security_group_ids': uuidFor('group', network % 200),
      'neutron:vnic_type': 'normal',
    }),
  };
}

export async function populate(server: OvsdbAccess, ports: number): Promise<void> {
  let operations: object[] = [{ op: 'insert', table: 'NB_Global', row: {} }];
  for (let network = 0; network * PORTS_PER_SWITCH < ports; network++) {
    const first = network * PORTS_PER_SWITCH;
    const numbers = Array.from(
      { length: Math.min(PORTS_PER_SWITCH, ports - first) },
      (_, index) => first + index,
    );
    for (const number of numbers) {
      operations.push({
        op: 'insert',
        table: 'Logical_Switch_Port',
        uuid: portUuid(number),
        row: portRow(number),
      });
    }
    const members = wire.set(...numbers.map((number) => wire.uuid(portUuid(number))));
    const row = { name: `neutron-${uuidFor('network', network)}`, ports: members };
    operations.push({ op: 'insert', table: 'Logical_Switch', row });
    if (network % SWITCHES_PER_TRANSACTION === 0) {
      await server.transact(...operations);
      operations = [];
    }
  }
  await server.transact(...operations);
}

function notification(monitorId: unknown, table: string, uuid: string, update: object): string {
  const params = [monitorId, ZERO_UUID, { [table]: { [uuid]: update } }];
  return JSON.stringify({ id: null, method: 'update3', params });
}

export function portUpdates(monitorId: unknown, count: number, firstPort = 0): string {
  const modify = { up: true, external_ids: wire.map({ 'neutron:revision_number': '2' }) };
  return Array.from({ length: count }, (_, index) =>
    notification(monitorId, 'Logical_Switch_Port', portUuid(firstPort + index), { modify }),
  ).join('');
}

/** Neutron keeps every port that has port security in this one group. */
export function dropGroup(monitorId: unknown, ports: number): string {
  const members = Array.from({ length: ports }, (_, number) => wire.uuid(portUuid(number)));
  const insert = { name: 'neutron_pg_drop', ports: ['set', members] };
  return notification(monitorId, 'Port_Group', uuidFor('drop', 0), { insert });
}

/** Ports leave that group, one in each message. */
export function dropGroupUpdates(monitorId: unknown, count: number): string {
  return Array.from({ length: count }, (_, number) =>
    notification(monitorId, 'Port_Group', uuidFor('drop', 0), {
      modify: { ports: wire.uuid(portUuid(number)) },
    }),
  ).join('');
}
