import type { ChangeFilter, UnitKey } from '@ovnkeeper/revision-sync';

/** A repair that is a write to Neutron's own tables. Planning one writes nothing. */
export interface SqlChange {
  unit: UnitKey;
  /** The resource's own name, for people. */
  name?: string;
  kind: 'insert' | 'update' | 'delete';
  table: string;
  /** One line for people. It is the same whenever the same repair is planned, so saved plans can match it. */
  summary: string;
  /** The differences in OVN that exist only until this repair is made. A plan leaves them out. */
  supersedes?: ChangeFilter | undefined;
  /** It records what OVN does, so it is applied after OVN's rows, and not before them. */
  followsOvn?: boolean;
  /**
   * Checks again inside its own transaction, and does nothing if the need has gone.
   * Returns the units whose rows in OVN follow from what it wrote.
   */
  apply(): Promise<readonly UnitKey[] | void>;
}

/** Something wrong that a repair cannot put right. */
export interface Finding {
  unit: UnitKey;
  name?: string;
  /** A `problem` makes a repair exit 1; a `warning` is only shown. */
  severity: 'problem' | 'warning';
  message: string;
}

export interface SqlPlan {
  changes: SqlChange[];
  findings: Finding[];
}
