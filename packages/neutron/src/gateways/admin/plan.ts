import type { UnitKey } from '@ovnkeeper/revision-sync';

/** New members for the group of a router, a network or an external port. */
export interface GroupChange {
  readonly unit: UnitKey;
  readonly name: string;
  /** The priority of each chassis, best first. */
  readonly from: ReadonlyMap<string, number>;
  readonly to: ReadonlyMap<string, number>;
  /** Whether another chassis takes the traffic over, which interrupts it for a moment. */
  readonly movesPrimary: boolean;
  /** The southbound port bindings that follow the primary. */
  readonly bindings: readonly string[];
}

/** What a `GatewayView` has worked out, for `GatewayAdmin.apply`. */
export interface GatewayPlan {
  readonly changes: readonly GroupChange[];
  /** The groups that a drain cannot take the chassis out of. */
  readonly stuck: readonly { unit: UnitKey; name: string; reason: string }[];
  /** The drain mark to set or clear. */
  readonly mark?: { readonly chassis: string; readonly drained: boolean };
}
