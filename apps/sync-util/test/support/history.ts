import { notDeterminedBySql, type Content } from '@ovnkeeper/testbed';

/** Places where upstream's value depends on the history of calls, or on a port being up. */
const HISTORY = [
  /^Logical_Switch\[.* (external_ids:neutron:provnet-.*|other_config:fdb_age_threshold)$/,
  /^HA_Chassis_Group.* external_ids:neutron:router_id$/,
  /^NAT.* external_mac$/,
  // Two rules of the full clouds share this ACL, and either may be named.
  /tcp.dst == 9100\] external_ids:neutron:security_group_rule_id$/,
];

/** A gateway port's `requested-chassis`, and the MTU that a metadata port had when it was last written. */
function leftOnPorts(content: Content): RegExp[] {
  return [...content].flatMap(([place, value]) => {
    const port = /^Logical_Switch_Port\[.* \| (.*)\] type$/.exec(place)?.[1];
    const field = { router: 'options:requested-chassis', localport: 'external_ids:neutron:mtu' }[value];
    return port && field ? [new RegExp(`${port}\\] ${field}$`)] : [];
  });
}

/** What a row that is made again cannot be expected to say. */
export function unknowableIn(content: Content): RegExp[] {
  return [...notDeterminedBySql, ...HISTORY, ...leftOnPorts(content)];
}
