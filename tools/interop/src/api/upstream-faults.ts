// Real drift: what upstream's API itself leaves wrong in OVN, and which calls make it do so.
import type { Change } from '@ovnkeeper/revision-sync';
import type { Overrides } from '@ovnkeeper/testbed';
import type { Call } from './neutron-api.js';

interface Fault {
  what: string;
  /** Matched against `<kind> <table> <field> <key> <values as JSON>`. */
  change: RegExp;
  /** Matched against `<method> <path> <body as JSON>` of the calls that succeeded. */
  cause: RegExp;
  /** The cause is a call that was answered 500, and changed SQL all the same. */
  whenFailed?: true;
  /** What some call must hold, given the id that `change` captures. */
  about?: (id: string) => string;
  /** An option that must be on. */
  onlyWith?: string;
}

const FAULTS: Fault[] = [
  {
    what: "a network's new DNS domain does not reach its ports' records",
    change: /^update DNS records:\S+\.example\.org /,
    cause: /^PUT networks.*dns_domain/,
  },
  {
    what: "a network's new MTU reaches neither its routers' ports nor its ports' own DHCP rows",
    change:
      /^update Logical_Router_Port (ipv6_ra_configs:mtu|options:gateway_mtu) |^update DHCP_Options options:mtu \S+ for port /,
    cause: /^PUT networks.*"mtu"/,
  },
  {
    what: "a change of a subnet does not reach its ports' own DHCP rows",
    change: /^update DHCP_Options options:(classless_static_route|router|server_id|dns_server) \S+ for port /,
    cause: /^PUT subnets/,
  },
  {
    what: "a port's DHCPv6 search domain lacks the quotes of a string",
    change: /^update DHCP_Options options:domain_search \S+ for port .*"from":"[^\\]/,
    cause: /"opt_name":"domain-search"/,
  },
  {
    what: 'a port without port security that loses its last virtual parent lacks the address unknown',
    change: /^update Logical_Switch_Port addresses .*"from":\[("[^"]+")\],"to":\[\1,"unknown"\]/,
    cause: /^PUT ports.*allowed_address_pairs/,
  },
  {
    what: "a port that leaves a segment's own switch leaves its DNS records there",
    change: /^update DNS records:.*"to":null/,
    cause: /^DELETE ports|^PUT ports.*binding:host_id/,
    onlyWith: 'ovn.logical_switch_per_vlan_segment',
  },
  {
    what: 'an update of a QoS row loses a DSCP mark of 0',
    change: /^update QoS action:dscp .*"from":null,"to":0/,
    cause: /"dscp_mark":0/,
  },
  {
    what: 'a new subnet of a routed network lacks the routes to its siblings',
    change: /^update DHCP_Options options:classless_static_route /,
    cause: /^POST subnets.*segment_id/,
  },
  {
    what: 'a log of a port or of the whole cloud does not follow later groups and memberships',
    change: /^update ACL (log|name|severity|meter|label|options:log-related) |^(insert|delete) ACL .* 1001 /,
    cause: /^POST log\/logs (?!.*resource_id)/,
  },
  {
    what: 'a first log that is made disabled gets no meter when it is enabled',
    change: /^insert Meter(_Band)? /,
    cause: /^PUT log\/logs.*"enabled":true/,
  },
  {
    what: "a change of a group's statefulness drops its log columns",
    change: /^update ACL (log|name|severity|meter|label|options:log-related) /,
    cause: /^PUT security-groups.*stateful/,
  },
  {
    what: 'a forwarding that goes with its port or address leaves its balancers',
    change: /^delete Load_Balancer |^update Load_Balancer vips/,
    cause: /^DELETE ports|^PUT ports.*fixed_ips/,
  },
  {
    what: "the last forwarding that goes with its port leaves its floating IP's limits",
    change: /^delete QoS .*"neutron:fip_id":"([^"]+)"/,
    cause: /^DELETE ports|^PUT ports.*fixed_ips/,
    about: (id) => `POST floatingips/${id}/port_forwardings`,
  },
  {
    what: 'a QoS rule that is deleted with an error stays on the ports',
    change: /^delete QoS .*"neutron:port_id"/,
    cause: /^DELETE qos\/policies.*_rules/,
    whenFailed: true,
  },
  {
    what: "a gateway port that is made anew leaves its floating IPs' rows",
    change: /^update NAT gateway_port .*"from":null/,
    cause: /^PUT routers/,
  },
  {
    what: 'a router is both pinned to a chassis and given a distributed gateway',
    change: /^update Logical_Router options:chassis .*"to":null/,
    cause: /add_external_gateways/,
  },
  {
    what: "a router's networks get no HA group while one of its gateways is tunnelled and has none",
    change: /^insert HA_Chassis(?:_Group)? - neutron-(\S+) /,
    cause: /add_external_gateways/,
    about: (id) => `"network_id":"${id}"`,
  },
  {
    what: 'addresses from a later SLAAC or stateless subnet reach neither DHCP nor DNS',
    change:
      /^update Logical_Switch_Port dhcpv6_options .*"from":null|^insert DHCP_Options .* for port .*"cidr":"2001|^update DNS records.*"to":"[^"]*f816:3eff/,
    cause: /^POST subnets.*"ipv6_address_mode":"(slaac|dhcpv6-stateless)"/,
  },
  {
    what: "the maintenance worker writes None for a metadata port's MTU",
    change: /^update Logical_Switch_Port external_ids:neutron:mtu .*"from":"None"/,
    cause: /^POST subnets/,
  },
];

/** Calls that upstream fails on by itself, and what it then logs for them. */
const OWN_FAILURES = [
  // A QoS policy for a network with several segments.
  { call: /^PUT networks.*qos_policy_id/, logged: /KeyError: 'provider:network_type'/ },
  // Disabling a log takes each other log's first port group. A log of a port without security groups has none.
  {
    call: /^PUT log\/logs.*"enabled":false/,
    logged: /in _unset_disabled_acls\n.*\[0\]\["acls"\].*\n(.*\n)?IndexError/,
  },
  // A new SLAAC subnet, while a gateway port has an address from a subnet that was not read with the network. All of it is SQL.
  { call: /^POST subnets/, logged: /in _update_router_gw_port\n.*ext_subnets_dict.*\n(.*\n)?KeyError/ },
  // Binding a direct-physical port that was never given a profile: the column's empty default is read as JSON.
  {
    call: /^(POST|PUT) ports.*binding:host_id/,
    logged: /in _commit_port_binding\n.*loads\(.*profile\)\n(.*\n)*\S*JSONDecodeError: .*\(char 0\)/,
  },
  // A refusal without a status of its own: the router has no first gateway in SQL.
  { call: /add_external_gateways/, logged: /UnableToAddExtraGateways/ },
];

export function describeCall({ method, path, body }: Call): string {
  return `${method} ${path} ${JSON.stringify(body)}`;
}

/** The errors that the API logged for a call. Only a record's first line names the request; the rest have its time and process. */
export function errorsOf({ requestId }: Call, apiLog: string): string {
  const lines = [...apiLog.matchAll(/^(\S+ \S+ \d+) ERROR \S+ (.*)$/gm)];
  const records = new Set(
    lines.filter(([line]) => requestId && line.includes(requestId)).map(([, start]) => start),
  );
  return lines.flatMap(([, start, text]) => (records.has(start) ? text : [])).join('\n');
}

/** The UUID or name of the row that a call failed for lack of. Upstream lists rows, and fails if anyone then deletes one. */
export function missedRow(errors: string): string | undefined {
  const match =
    /^\S*(?:RowNotFound: Cannot find \w+ with \w+=(\S+)|RuntimeError: \w+ (\S+) does not exist)$/m.exec(
      errors,
    );
  return match?.[1] ?? match?.[2];
}

export function failedByItself(call: Call, errors: string): boolean {
  // 501 is a refusal, of a guarantee that Placement tracks for instance.
  if (call.status === 501) return true;
  return OWN_FAILURES.some((each) => each.call.test(describeCall(call)) && each.logged.test(errors));
}

export function describeChange({ kind, table, key, ...values }: Change): string {
  return `${kind} ${table} ${'field' in values ? values.field : '-'} ${key} ${JSON.stringify(values)}`;
}

/** Returns a function that names the fault behind a change, if these calls can have caused one. */
export function faultsAfter(
  calls: readonly Call[],
  options: Overrides = {},
): (change: Change) => string | undefined {
  const succeeded = calls.filter(({ error }) => !error).map(describeCall);
  const failed = calls.filter(({ status }) => status === 500).map(describeCall);
  const explains = ({ change, cause, whenFailed, about, onlyWith }: Fault, text: string): boolean => {
    const match = change.exec(text);
    if (!match || (onlyWith && !options[onlyWith])) return false;
    if (about && !succeeded.some((call) => call.includes(about(match[1] ?? '')))) return false;
    return (whenFailed ? failed : succeeded).some((call) => cause.test(call));
  };
  return (change) => FAULTS.find((fault) => explains(fault, describeChange(change)))?.what;
}
