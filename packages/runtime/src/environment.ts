import type { Client } from '@ovnkeeper/ovsdb';
import type { BaseContext, BaseController, Enqueue } from './controller.js';

/** A server's place among the servers that share its keys. */
export interface Sharding {
  /** False only while there is a group to join and the server is not in it. */
  readonly joined: boolean;
  /** The number of live nodes, by group. */
  sizes(): Readonly<Record<string, number>>;
  /** Settles once the server has left. It serves its share until then. */
  run(signal: AbortSignal): Promise<void>;
}

/** Another program that reacts to the same changes, and gets a head start. */
export interface OtherHandler<Controller> {
  readonly headStartMs: number;
  /** Whether keys that still wait for it are done before a stop. */
  readonly releasesAtStop: boolean;
  appliesTo(controller: Controller): boolean;
  /** Whether it is expected to handle a change of this row, or of an unknown one. */
  goesFirst(row?: Parameters<Enqueue>[1]): boolean;
}

/** What controllers run in, once the databases are open. */
export interface Environment<
  Context extends BaseContext = BaseContext,
  Controller = BaseController<Context>,
> {
  readonly context: Context;
  /** Where leaders are elected. */
  readonly lockClient: Client;
  readonly sharding: Sharding;
  readonly sweepIntervalMs: number;
  /** How many of those intervals are now to pass between this controller's sweeps. Default: 1. */
  sweepStretch?(controller: Controller): number;
  /** Every controller, in the order of stopping: each stage may leave work for those after it. */
  readonly stages: readonly (readonly Controller[])[];
  readonly otherHandler?: OtherHandler<Controller>;
  /** The databases without which a controller's keys wait. */
  needs(controller: Controller): readonly string[];
  /** Whether its keys wait all the same. Asked when a fence changes. Keys that wait `indefinitely` leave a server idle. */
  holdsBack?(controller: Controller): 'briefly' | 'indefinitely' | undefined;
}
