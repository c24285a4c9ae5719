import type { nb } from '@ovnkeeper/ovn';
import type { Entry, Observed } from '@ovnkeeper/revision-sync';
import { presentRow } from '../../extension/adoption.js';
import { externalId, ovnName } from '../../resources/names.js';
import type { Subnet } from '../../resources/records.js';
import { dhcpKey } from './dhcp-syntax.js';

type Seen = { observed: Observed };

/** A subnet's row. Without a marked one, that with its CIDR which most ports of its network use, and no others.
 * One that no port uses must have Neutron's revision. */
export function presentDhcpRow(
  subnet: Pick<Subnet, 'id' | 'cidr' | 'networkId'>,
  seen: Seen,
): Entry<nb.DHCPOptions> | undefined {
  const isOnNetwork = ({ row }: Entry<nb.LogicalSwitchPort>): boolean =>
    row.external_ids[externalId.networkName] === ovnName(subnet.networkId);
  const servesNetwork = (entry: Entry<nb.DHCPOptions>): boolean => {
    const users = usersOf(entry, seen);
    return (users.length > 0 || externalId.revision in entry.row.external_ids) && users.every(isOnNetwork);
  };
  return presentRow(
    { table: 'DHCP_Options', key: dhcpKey(subnet.id) },
    seen.observed,
    () =>
      seen.observed
        .search('DHCP_Options', cidrOfUnmarked, subnet.cidr, [[['cidr', '==', subnet.cidr]]])
        .filter(servesNetwork),
    (entry) => usersOf(entry, seen).length,
  );
}

function cidrOfUnmarked({ cidr, external_ids }: nb.DHCPOptions): string[] {
  return external_ids.subnet_id ? [] : [cidr];
}

export function usersOf({ row }: Entry<nb.DHCPOptions>, { observed }: Seen): Entry<nb.LogicalSwitchPort>[] {
  return observed.holders(
    'Logical_Switch_Port',
    row.cidr.includes(':') ? 'dhcpv6_options' : 'dhcpv4_options',
    row._uuid,
  );
}
