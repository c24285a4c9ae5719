import type { UnitKey } from '@ovnkeeper/revision-sync';

/** New members for the group of a router, a network or an external port, or for a gateway's list. */
export interface GroupChange {
  readonly unit: UnitKey;
  readonly name: string;
  /** Where a router has several gateways with a list each: the id of this one's port. */
  readonly port?: string;
  /** The priority of each chassis, best first. */
  readonly from: ReadonlyMap<string, number>;
  readonly to: ReadonlyMap<string, number>;
  /** Whether another chassis takes the traffic over, which interrupts it for a moment. */
  readonly movesPrimary: boolean;
  /** The southbound port bindings that follow the primary. */
  readonly bindings: readonly string[];
}

/** A group, a port with `Gateway_Chassis` rows or a pinned router that is another owner's. */
export interface OtherHolder {
  readonly table: string;
  readonly name: string;
  readonly isPrimary: boolean;
}

/** What a `GatewayView` has worked out, for `GatewayAdmin.apply`. */
export interface GatewayPlan {
  readonly changes: readonly GroupChange[];
  /** The groups that a drain cannot take the chassis out of. */
  readonly stuck: readonly { unit: UnitKey; name: string; reason: string }[];
  /** For a drain: what still holds the chassis afterwards, and is not ovnkeeper's to change. */
  readonly otherOwners?: readonly OtherHolder[];
  /** For a drain: the routers that it leaves with one live chassis. */
  readonly withoutStandby?: readonly { unit: UnitKey; name: string }[];
  /** The drain mark to set or clear. */
  readonly mark?: { readonly chassis: string; readonly drained: boolean };
}
