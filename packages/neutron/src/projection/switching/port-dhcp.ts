import type { nb } from '@ovnkeeper/ovn';
import { formsOf } from '../../releases/releases.js';
import { keep, oneOf, ref, type DesiredRow, type Entry, type RowRef } from '@ovnkeeper/revision-sync';
import { groupBy } from '../../db/bulk.js';
import { externalId } from '../../resources/names.js';
import type { Port, Subnet } from '../../resources/records.js';
import { networkKey, subnetDhcpOptions, type DhcpFacts } from './dhcp-options.js';
import { braced, dhcpKey, servesDhcp } from './dhcp-syntax.js';
import { disablesDhcp, translateDhcpOptions } from './extra-dhcp-options.js';
import { isNetworkDevice } from '../../resources/port-kinds.js';
import { dhcpTable, switchPortOf } from './tables.js';
import type { ValuesOf, Wanted } from '../../extension/table.js';
import type { ExtraDhcpOption } from '../../resources/port-details.js';
import { adopting } from '../../extension/adoption.js';
import { usersOf } from './present-dhcp.js';

export interface PortDhcp {
  /** What the switch port refers to. */
  target: RowRef<'DHCP_Options'>;
  /** The port's own row, if it has options of its own. */
  row?: DesiredRow;
}

/** Undefined if OVN serves the port no DHCP of this version. */
export function portDhcp(
  port: Port,
  ipVersion: 4 | 6,
  allExtras: readonly ExtraDhcpOption[],
  facts: DhcpFacts,
): PortDhcp | undefined {
  const isBareMetal = port.vnicType === 'baremetal';
  if (isNetworkDevice(port) || (isBareMetal && facts.settings.ovn.disable_ovn_dhcp_for_baremetal_ports))
    return undefined;
  const extras = allExtras.filter((option) => option.ipVersion === ipVersion);
  const subnet = extras.some(disablesDhcp) ? undefined : servingSubnet(port, ipVersion, facts);
  if (!subnet) return undefined;

  // Stable branches learned further names, so an option that is there stays.
  const own = extras.flatMap((option) =>
    translateDhcpOptions([option], isBareMetal).filter(
      ({ name, value }) =>
        !facts.releases.target.traits.unknownDhcpOptions[ipVersion].includes(option.name) ||
        referredRow(port, ipVersion, facts)?.row.options[name] === value,
    ),
  );
  if (own.length === 0) return { target: ref('DHCP_Options', dhcpKey(subnet.id)) };

  const inherited = subnetDhcpOptions(subnet, facts);
  const options: Record<string, Wanted<string>> = { ...inherited };
  for (const [name, given] of groupBy(own, (option) => option.name)) {
    const inheritedRoutes = name === 'classless_static_route' ? inherited[name] : undefined;
    const values = given.flatMap(({ value }) =>
      formsOf(facts.releases, ({ traits }) =>
        inheritedRoutes && traits.mergesDhcpRoutes ? joinRoutes(inheritedRoutes, value) : value,
      ),
    );
    // An option can be given twice, by number and by name, and then either wins.
    options[name] = values.length === 1 ? values[0] : oneOf(...values);
  }
  const key = dhcpKey(subnet.id, port.id);
  const externalIds: ValuesOf<typeof dhcpTable>['external_ids'] = {
    subnet_id: subnet.id,
    port_id: port.id,
    [externalId.networkId]: networkKey(subnet, facts),
    // Copied by `_get_port_dhcp_options` and never compared, so it is no stamp.
    [externalId.revision]: String(subnet.revision),
  };
  const row = dhcpTable.row(key, { cidr: subnet.cidr, options, external_ids: externalIds });
  const itsOwn = (): Entry<nb.DHCPOptions>[] => {
    const present = referredRow(port, ipVersion, facts);
    return present?.row.cidr === subnet.cidr && usersOf(present, facts).length === 1 ? [present] : [];
  };
  return { target: ref('DHCP_Options', key), row: adopting(row, facts.observed, itsOwn) };
}

/** Where Neutron serves no DHCP, an operator may, with a row that is not ours. */
export function foreignDhcp(port: Port, ipVersion: 4 | 6, facts: DhcpFacts): Wanted<RowRef<'DHCP_Options'>> {
  const present = referredRow(port, ipVersion, facts);
  return present && !present.unit ? keep() : undefined;
}

function referredRow(port: Port, ipVersion: 4 | 6, facts: DhcpFacts): Entry<nb.DHCPOptions> | undefined {
  const uuid = switchPortOf(port.id, facts)?.[ipVersion === 4 ? 'dhcpv4_options' : 'dhcpv6_options'];
  return uuid === undefined ? undefined : facts.observed.get('DHCP_Options', uuid);
}

function joinRoutes(inherited: string, own: string): string {
  return braced([inherited.slice(1, -1), own.slice(1, -1)]);
}

/** A switch port can name one row for each version. Among equals, the present choice stands. */
function servingSubnet(port: Port, ipVersion: 4 | 6, facts: DhcpFacts): Subnet | undefined {
  const serving = port.fixedIps
    .map(({ subnetId }) => facts.resources.subnet(subnetId))
    .filter((subnet) => subnet.ipVersion === ipVersion && servesDhcp(subnet));
  if (serving.length < 2) return serving[0];

  const stateful = serving.filter((subnet) => subnet.ipv6AddressMode !== 'dhcpv6-stateless');
  const equals = stateful.length > 0 ? stateful : serving;
  const presentId = referredRow(port, ipVersion, facts)?.row.external_ids.subnet_id;
  return equals.find((subnet) => subnet.id === presentId) ?? equals[0];
}
