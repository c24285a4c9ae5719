/**
 * What differs between releases in the rows that they write, with the oldest release's values. Projections ask for
 * these, never for a release's name.
 */
export const oldestTraits = {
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
