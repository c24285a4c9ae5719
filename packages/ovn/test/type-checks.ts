// Checked by the compiler and never run: each @ts-expect-error fails the build if the mistake is accepted.
import type { Client, MonitorSpec, Replica, Transaction, Uuid } from '@ovnkeeper/ovsdb';
import { changedColumns, ensure, findRow, follow, transact } from '@ovnkeeper/ovsdb';
import type { nb, Northbound } from '../src/index.js';

export async function monitorsNarrowTheirRows(client: Client<Northbound>) {
  const replica = await client.monitor({
    Logical_Switch: true,
    Logical_Switch_Port: ['name', 'up'],
    ACL: { columns: ['match'], anyOf: [['priority', '>', 5]] },
  });
  const switches: readonly nb.LogicalSwitch[] = replica.rows('Logical_Switch');
  const up: boolean | undefined = replica.get('Logical_Switch_Port', '')?.up;
  const match: string | undefined = replica.rows('ACL')[0]?.match;
  // @ts-expect-error the column is not monitored
  replica.rows('Logical_Switch_Port').map((row) => row.addresses);
  // @ts-expect-error the table is not monitored
  replica.rows('NAT');
  // @ts-expect-error there is no such column
  await client.monitor({ Logical_Switch: ['nmae'] });
  await replica.setConditions({ ACL: [['direction', '==', 'to-lport']] });

  const fewer: Replica<Pick<Northbound, 'Logical_Switch'>> = replica;
  // @ts-expect-error the replica lacks most tables
  const whole: Replica<Northbound> = replica;
  const untyped: Replica = replica;
  return [switches, up, match, fewer, whole, untyped];
}

export async function typedFitsUntyped(client: Client<Northbound>, spec: MonitorSpec<Northbound>) {
  const whole: Replica<Northbound> = await client.monitor(spec);
  const untyped: Client = client;
  const replica: Replica = await untyped.monitor({} as Record<string, string[]>);
  const tx: Transaction = client.transaction();
  const uuid: string = tx.insert('Any', { a: 1, b: ['x'], c: { k: 'v' }, d: undefined });
  tx.addTo('Any', uuid, 'members', [uuid]);
  tx.expect('Any', uuid, [['c', 'includes', { k: 'v' }]]);
  return [whole, replica.rows('Any')[0]?._uuid.length, replica.rows('Any')[0]?.column];
}

export function transactionsKnowTheirColumns(tx: Transaction<Northbound>, network: Uuid<'Logical_Switch'>) {
  const port = tx.insert('Logical_Switch_Port', { name: 'p', tag_request: undefined });
  tx.addTo('Logical_Switch', network, 'ports', [port]);
  tx.removeFrom('Logical_Switch_Port', port, 'dhcpv4_options', ['any plain string']);
  tx.expect('Logical_Switch', network, { name: 'n' });
  tx.delete('Logical_Switch', [['external_ids', 'includes', { k: 'v' }]]);
  // @ts-expect-error a switch is not a port
  tx.addTo('Logical_Switch', network, 'ports', [network]);
  // @ts-expect-error a port is not a switch
  tx.delete('Logical_Switch', port);
  // @ts-expect-error not in the enumeration
  tx.insert('ACL', { direction: 'sideways' });
  // @ts-expect-error a name is text
  tx.expectNone('Logical_Switch', [['name', '==', 5]]);
}

export async function everydayFunctionsKnowTheirRows(client: Client<Northbound>) {
  const replica = await client.monitor({
    Logical_Switch_Port: ['name', 'dhcpv4_options'],
    DHCP_Options: ['cidr'],
  });
  const port = findRow(replica, 'Logical_Switch_Port', { name: 'p' })!;
  const cidr: string | undefined = follow(replica, 'Logical_Switch_Port', port, 'dhcpv4_options')[0]?.cidr;
  // @ts-expect-error a name refers to nothing
  follow(replica, 'Logical_Switch_Port', port, 'name').map((row) => row.cidr);
  // @ts-expect-error the column is not monitored
  findRow(replica, 'Logical_Switch_Port', { type: '' });
  // @ts-expect-error the column is not monitored
  replica.onChange('DHCP_Options', (change) => changedColumns(change).includes('options'));
  const uuid: Uuid<'DHCP_Options'> = await transact(client, (tx) => {
    // @ts-expect-error a name is text
    ensure(tx, replica, 'Logical_Switch_Port', { name: 5 });
    return ensure(tx, replica, 'DHCP_Options', { cidr: '192.0.2.0/24' });
  });
  return [cidr, uuid];
}
