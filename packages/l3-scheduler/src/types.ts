export interface Chassis {
  readonly name: string;
  readonly isGateway: boolean;
  readonly physnets: readonly string[];
  readonly zones: readonly string[];
  /** It joins no list. A gateway whose primary it is stays there until `drain` or `rebalance`. */
  readonly drained?: boolean;
}

export interface Gateway {
  readonly id: string;
  /** The physical network that its chassis must reach, if any. */
  readonly physnet?: string | undefined;
  /** If there are any, its chassis must be in one of these zones. */
  readonly zoneHints: readonly string[];
  /** Where it is now, best first: the primary, then the standbys. */
  readonly chassis: readonly string[];
  /** Chassis that it must not use, whatever else is true of them. */
  readonly excluded?: readonly string[];
  /** It counts as load, and is never moved. */
  readonly fixed?: boolean;
}

/** A gateway's list of chassis before and after, best first. */
export interface Move {
  readonly gateway: string;
  readonly from: readonly string[];
  readonly to: readonly string[];
}

export type Strategy = 'leastloaded' | 'chance';
