import type { Desired } from '@ovnkeeper/revision-sync';
import { groupBy, type Selection } from '../../db/bulk.js';
import { canonicalCidr } from '../../resources/addresses.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId } from '../../resources/names.js';
import { loadAddressGroupRecords, type AddressGroup } from '../../resources/security-groups.js';
import { addressSetTable } from './tables.js';
import { addressSetName } from './names.js';

export async function loadAddressGroups(ids: Selection, { sql }: Source): Promise<Units> {
  const groups = await loadAddressGroupRecords(sql, ids);
  return {
    ids: () => groups.keys(),
    project(id) {
      const group = groups.get(id);
      return group ? projectAddressGroup(group) : nothing;
    },
  };
}

export function projectAddressGroup(group: AddressGroup): Desired {
  const byFamily = groupBy(new Set(group.addresses.map(canonicalCidr)), (cidr) =>
    cidr.includes(':') ? 'ip6' : 'ip4',
  );
  return {
    name: group.name ?? '',
    changedAt: group.changedAt,
    rows: (['ip4', 'ip6'] as const).map((family) => {
      const name = addressSetName(group.id, family);
      return addressSetTable.row(
        name,
        {
          name,
          addresses: byFamily.get(family) ?? [],
          external_ids: { [externalId.addressGroupId]: group.id },
        },
        { revision: group.revision },
      );
    }),
  };
}
