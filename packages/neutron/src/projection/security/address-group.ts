import type { Desired } from '@ovnkeeper/revision-sync';
import { isBlank } from '../../releases/signs.js';
import { groupBy, type Selection } from '../../db/bulk.js';
import { canonicalCidr } from '../../resources/addresses.js';
import { nothing, type Facts, type Source, type Units } from '../../extension/extension.js';
import { externalId } from '../../resources/names.js';
import { loadAddressGroupRecords, type AddressGroup } from '../../resources/security-groups.js';
import { addressSetTable } from './tables.js';
import { addressSetName } from './names.js';

export async function loadAddressGroups(ids: Selection, source: Source): Promise<Units> {
  const groups = await loadAddressGroupRecords(source.sql, ids);
  return {
    ids: () => groups.keys(),
    project(id) {
      const group = groups.get(id);
      return group && hasAddressSets(id, source) ? projectAddressGroup(group) : nothing;
    },
  };
}

/** Code without sets would not keep them up to date, so while it may run none is added, but to an empty NB. */
export function hasAddressSets(
  groupId: string,
  { releases, observed }: Pick<Facts, 'releases' | 'observed'>,
): boolean {
  const { writers, target } = releases;
  if (writers.every(({ traits }) => traits.addressSets)) return true;
  const exists = (['ip4', 'ip6'] as const).some((family) =>
    observed.find('Address_Set', addressSetName(groupId, family)),
  );
  return exists || (target.traits.addressSets && isBlank(observed));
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
