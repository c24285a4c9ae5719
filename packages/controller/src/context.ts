import type { ServiceClient } from '@ovnkeeper/keystone';
import type { Database, DecidePort, Extension, PortChange, Settings } from '@ovnkeeper/neutron';
import type { Chassis, Northbound, Southbound } from '@ovnkeeper/ovn';
import type { Logger, Replica } from '@ovnkeeper/ovsdb';
import type { Reconciler, RotatingJournal } from '@ovnkeeper/revision-sync';

export interface Ports {
  /**
   * Changes ports in one SQL transaction, and resolves once it has committed. Nova and Ironic are
   * then told, and the new revisions are carried to OVN, in the background. With `likely`, rows are
   * locked without a first look at whether they need a change.
   */
  edit(ids: readonly string[], decide: DecidePort, options?: { likely?: boolean }): Promise<PortChange[]>;
  /** Hears, after each commit, of the ports whose status or binding this server changed. */
  onChange(listener: (changes: readonly PortChange[]) => void): void;
}

export interface Ring {
  /** Whether the key is this server's, among the servers of its group. */
  owns(key: string): boolean;
  /** Whether a live Python worker is expected to handle a change of this row, or of an unknown one. */
  pythonGoesFirst(row?: { readonly _uuid: string }): boolean;
}

/** @internal Whether the northbound database still holds what Neutron has written to it. */
export interface NorthboundContents {
  /** `in doubt` lasts from the first sign of a loss until the cloud has been compared. */
  readonly state: 'sound' | 'in doubt' | 'lost';
  /** How many times there were such signs. */
  readonly replacements: number;
}

/**
 * A controller's only way to the outside. In a dry run each of these logs a write in place of making
 * it, so a controller needs no code for that. Log your own writes with `did`.
 */
export interface Context {
  readonly settings: Settings;
  readonly logger: Logger;
  readonly dryRun: boolean;
  readonly db: Database;
  /** Write through `nb.client.transaction()`. */
  readonly nb: Replica<Northbound>;
  readonly sb: Replica<Southbound>;
  /** The facts of the chassis that the southbound replica has now. */
  chassis(): readonly Chassis[];
  /** Those that the manager was given. */
  readonly extensions?: readonly Extension[] | undefined;
  /** Makes OVN's rows for Neutron resources right. */
  readonly sync: Reconciler;
  /** @internal Read it with `contentsOf`. */
  readonly contents?: NorthboundContents;
  /** @internal `[ovnkeeper] heal_journal`, if it is set and some controller `journals`. A dry run has none. */
  readonly journal?: RotatingJournal | undefined;
  readonly ports: Ports;
  readonly ring: Ring;
  /** Undefined where the settings name no way to reach the service. */
  readonly services: Readonly<Record<'nova' | 'placement' | 'ironic', ServiceClient | undefined>>;
}

/** The context while a controller may work. */
export interface Turn extends Context {
  /** Aborts when the server stops, loses the lock, or a `reconcile` runs out of time. */
  readonly signal: AbortSignal;
  /** The lock that is held, for `transaction.assertLock`. Only leaders have one, and not in a dry run. */
  readonly lock: string | undefined;
}
