// Checked by the compiler and never run: each @ts-expect-error fails the build if the mistake is accepted.
import { keep, oneOf, ref } from '@ovnkeeper/revision-sync';
import { ownTable } from '../src/extension/table.js';

const identity = { key: () => undefined, unit: () => undefined };

export function rulesNameRealColumns() {
  // @ts-expect-error there is no such table
  ownTable('Nat', { ...identity, columns: [] });
  // @ts-expect-error there is no such column
  ownTable('NAT', { ...identity, columns: ['external_ipp'] });
  // @ts-expect-error there is no such map
  ownTable('NAT', { ...identity, columns: [], keys: { options: ['a'], optoins: ['a'] } });
  // @ts-expect-error it is not a map
  ownTable('NAT', { ...identity, columns: [], keys: { type: ['a'] } });
  // @ts-expect-error there is no such column to read
  ownTable('NAT', { ...identity, columns: [], reads: ['up'] });
  // @ts-expect-error there is no such column to look up
  ownTable('NAT', { ...identity, columns: [], lookup: ['ids:a'] });
  // @ts-expect-error the parent has no such column
  ownTable('NAT', { ...identity, columns: [], parent: { table: 'Logical_Router', column: 'nats' } });
  // @ts-expect-error the row has no such column
  ownTable('NAT', { ...identity, columns: [], key: (row) => row.name });
}

export function rowsHoldOwnedFieldsOfTheRightType() {
  const nat = ownTable('NAT', {
    ...identity,
    columns: ['type', 'external_mac', 'gateway_port'],
    keys: { options: ['stateless'] },
  });
  nat.row('', {
    type: 'snat',
    external_mac: oneOf(undefined, 'fa:16:3e:00:00:01'),
    gateway_port: keep(ref('Logical_Router_Port', 'lrp')),
    options: { stateless: keep() },
  });
  // @ts-expect-error there is no such column
  nat.row('', { externalMac: '' });
  // @ts-expect-error the column is not owned
  nat.row('', { logical_ip: '' });
  // @ts-expect-error the key is not owned
  nat.row('', { options: { statless: 'true' } });
  // @ts-expect-error the map holds text
  nat.row('', { options: { stateless: true } });
  // @ts-expect-error there is no such type
  nat.row('', { type: 'source' });
  // @ts-expect-error nor in a choice
  nat.row('', { type: oneOf('snat', 'source') });
  // @ts-expect-error a reference is a ref()
  nat.row('', { gateway_port: 'lrp' });
  // @ts-expect-error to the right table
  nat.row('', { gateway_port: ref('Logical_Switch_Port', 'lrp') });
}

export function untypedChoicesStayUntyped() {
  return [oneOf('a'), ref('A', 'a')].concat(oneOf(1, 'b'), keep(), ref('B', 'b'));
}
