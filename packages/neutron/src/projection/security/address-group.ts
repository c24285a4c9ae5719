import type { Desired } from '@ovnkeeper/revision-sync';
import { groupBy, revisionColumns, rowsWhere, type Selection } from '../../db/bulk.js';
import { canonicalCidr } from '../../resources/addresses.js';
import { nothing, type Source, type Units } from '../../extension/extension.js';
import { externalId } from '../../resources/names.js';
import type { Resource } from '../../resources/records.js';
import { addressSetName } from './names.js';

export interface AddressGroup extends Resource {
  name: string | null;
  addresses: readonly string[];
}

export async function loadAddressGroups(ids: Selection, { sql }: Source): Promise<Units> {
  const query = sql
    .selectFrom('address_groups')
    .innerJoin('standardattributes', 'standardattributes.id', 'standard_attr_id')
    .select(['address_groups.id', 'name', ...revisionColumns]);
  const groups = new Map((await rowsWhere(query, 'address_groups.id', ids)).map((row) => [row.id, row]));
  const entries = await rowsWhere(
    sql.selectFrom('address_associations').selectAll(),
    'address_group_id',
    ids,
  );
  const entriesOf = groupBy(entries, (entry) => entry.address_group_id);
  return {
    ids: () => groups.keys(),
    project(id) {
      const group = groups.get(id);
      const addresses = entriesOf.get(id)?.map((entry) => entry.address) ?? [];
      return group ? projectAddressGroup({ ...group, addresses }) : nothing;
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
      return {
        table: 'Address_Set',
        key: name,
        revision: group.revision,
        values: {
          name,
          addresses: byFamily.get(family) ?? [],
          external_ids: { [externalId.addressGroupId]: group.id },
        },
      };
    }),
  };
}
