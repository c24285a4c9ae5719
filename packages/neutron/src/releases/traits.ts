/**
 * What differs between releases in the rows that they write, with the oldest release's values. Projections ask for
 * these, never for a release's name.
 */
export const oldestTraits = {
  // Events and bookkeeping

  /** A port that is up has `neutron:host_id` (`update_lsp_host_info`), and so has a virtual port that a host answers for. */
  hostIdKey: false,
  /** That host is the virtual port's `parent_hostname`, and neither its binding's host nor its `neutron:host_id`. */
  parentHostname: false,
  /** When Nova hears that a migration's target has claimed a port (PortBindingChassisUpdateEvent). */
  plugsMigrationTarget: 'never' as 'never' | 'at-once' | 'after-flows',
  /** How long a node of the API workers' ring lasts without a heartbeat. */
  ringExpirySeconds: 60,
  /** A worker's id in that ring comes from its process id, and is neither random nor uWSGI's number. */
  ringIdsFromPid: false,
  /** Any change to a held virtual port's `Port_Binding` raises the port's revision (PortBindingUpdateVirtualPortsEvent). */
  rebindsVirtualPorts: true,
  /** Address groups have rows in `ovn_revision_numbers`. */
  addressGroupRevisions: false,

  // Gateway placement

  /** A gateway port refers to its router's `HA_Chassis_Group`, and has no `Gateway_Chassis` list. */
  gatewayGroups: false,
  /** Every gateway is given chassis: on a tunnelled network too, and unsuitable ones if there are no others. */
  gatewaysOnAnyChassis: true,
  /** A router on a tunnelled external network has a group, and is pinned to its first member. */
  pinsTunnelledRouters: false,
  /** It pins a router whenever any group with that router's id gains or loses a member (HAChassisGroupRouterEvent). */
  pinsOnGroupChange: false,
  /** A network behind a router copies its chassis, and groups have `neutron:network_id`. */
  networksFollowRouters: false,
  /** With `enable-chassis-as-extport-host` chassis, an external port has a group of its own. */
  portHostGroups: false,
  /** A binding's `vif_details` have `bridge_name` and `datapath_type`. */
  bindingNamesBridge: false,
  /** Its oslo.messaging ignores `ssl_enforce_hostname_verification = false`. */
  alwaysChecksBrokerName: false,

  // Switching

  /** Localnet ports and subports have `tag_request`, and not `tag` alone. */
  tagRequest: false,
  /** A switch has its network's id as its UUID. */
  switchUuids: false,
  /** A switch has `neutron:provnet-network-type`, by which flat networks get `reside-on-redirect-chassis` too. */
  networkTypeKey: false,
  /** A switch has `neutron:provnet-physical-network`. */
  switchPhysnetKey: false,
  /** A localnet port has it. */
  localnetPhysnetKey: false,
  /** The thresholds for ageing, `localnet_learn_fdb`, and `NB_Global`'s limits and `ignore_lsp_down` are written. */
  ageingOptions: false,
  /** An external network has `broadcast-arps-to-all-routers`. */
  broadcastArpsOption: false,
  /** A port has its VNIC type, capabilities, address scopes and `neutron:mtu`. */
  portDetailKeys: false,
  /** A metadata port's `neutron:mtu` is not empty. */
  localPortMtu: false,
  /** Unbound and virtual ports have `requested-chassis`, if only an empty one, and DPDK ports are activated by RARP. */
  chassisOnEveryPort: true,
  /** Instances' ports have `mcast_flood_reports`. */
  floodsReportsToPorts: true,
  /** The `port_security` entries of an address pair with a virtual MAC. */
  virtualMacEntries: 'plain' as 'plain' | 'vrrp' | 'both',
  /**
   * What a port's options hold of its egress QoS: the guarantee in kbit/s on any network; on a physnet, in bit/s,
   * guarantee and limit; or the limit only beside a guarantee.
   */
  portQos: 'kilobits' as 'kilobits' | 'limit-in-options' | 'guarantee-in-options',
  /** DHCP rows have `neutron:network_id`. */
  dhcpNetworkKey: false,
  /** A port's own DHCP routes are added to its subnet's, and do not replace them. */
  mergesDhcpRoutes: false,
  /** Names of a port's own DHCP options that it passes over, by IP version. */
  unknownDhcpOptions: {
    4: ['119', 'domain-search', '255'],
    6: [
      '59',
      'bootfile-name',
      'tag:ipxe6,59',
      'tag:ipxe6,bootfile-name',
      'tag:!ipxe6,59',
      'tag:!ipxe6,bootfile-name',
    ],
  } as Readonly<Record<4 | 6, readonly string[]>>,
  /** Health monitors' ports have an owner of their own. Before, any `network:distributed` port is a localport. */
  healthMonitorOwner: false,
  /** DNS rows have `ovn-owned`. */
  dnsOwnedOption: false,

  // Security

  /** `NB_Global` has `neutron:fip-distributed`. */
  distributedKey: false,
  /** `NB_Global` has the `bfd-*` options. */
  bfdOptions: false,
  /** Address groups have sets. Without them, a rule that names one matches any address. */
  addressSets: false,
  /** Logged ACLs have a label and `log-related`, and stateless groups a meter of their own. */
  logsReplies: false,
  /** Drops are logged by ACLs of each group, at 1001, and the common drop is at 1000. */
  groupsLogDrops: false,

  // Routing

  /** A router has `neutron:gw_port_id` and `neutron:gw_network_id`. */
  routerNamesGateway: true,
  /** A router's port has `neutron:is_ext_gw`. */
  gatewayPortMarker: false,
  /** Its `neutron:router_name` starts with `neutron-`. */
  prefixedRouterName: false,
  /** The default of `ovn_emit_need_to_frag`, which gives gateways `gateway_mtu`. With `always` the option is gone. */
  needToFrag: 'off' as 'off' | 'on' | 'always',
  /** `gateway_mtu` is the smallest MTU around the router, and not the gateway's own where that is too small. */
  smallestGatewayMtu: false,
  /** Traffic stays local only if no network of the router is tunnelled, and then has `redirect-type`. */
  bridgedRedirect: false,
  /** Router advertisements have the metadata route. */
  advertisesMetadata: false,
  /** Routes have `neutron:is_static_route`. */
  routeMarker: false,
  /** A subnet without a gateway gives a default route without a next hop. */
  routesToNowhere: true,
  /** When a floating IP has `gateway_port`. `central` is with `reside-on-redirect-chassis`. */
  namesNatGateway: 'never' as 'never' | 'always' | 'central' | 'distributed',
  /** A floating IP has `options:stateless`. */
  statelessOption: false,
  /** Its row has its id as the UUID. */
  floatingIpUuids: false,
  /** It gets its network's QoS policy when it is created, and not only at its next update. */
  inheritsQosAtOnce: true,
  /** The priority of its QoS rows. */
  floatingQosPriority: 2002,
};

export type Traits = Readonly<typeof oldestTraits>;

/** The traits that a release has or lacks. */
export type Flag = { [Name in keyof Traits]: Traits[Name] extends boolean ? Name : never }[keyof Traits];
