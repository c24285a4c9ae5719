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
  /** Security group rules have rows in `ovn_revision_numbers`. */
  ruleRevisions: false,
  /** Address groups have them. */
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

  // Switching

  /** Localnet ports and subports have `tag_request`, and not `tag` alone. */
  tagRequest: false,
};

export type Traits = Readonly<typeof oldestTraits>;
