import type { Settings } from '@ovnkeeper/neutron';
import type { Northbound, Southbound } from '@ovnkeeper/ovn';
import type { Again, BaseController, Columns, DeclaredReplica, Enqueue } from '@ovnkeeper/runtime';
import type { Context } from './context.js';

export type { Again, Columns, Enqueue };

/**
 * One job of a server. Its `lock` is on the northbound database, and its sweeps come every
 * `[ovnkeeper] sweep_interval` by default.
 */
export interface Controller extends BaseController<Context> {
  /** Python's API workers react to the same events. While one is alive, keys wait for its head start. */
  readonly yieldsToPython?: boolean;
  /** It does what Python's API workers do for OVN's events, so in `ring_mode = shared` its server takes a share of theirs. */
  readonly standsInForPython?: boolean;
  /** @internal While the northbound database is lost, its keys wait, or it may write. By default its writes there fail. */
  readonly whileNorthboundIsLost?: 'waits' | 'writes';
  /** @internal Its sweep reads the whole cloud in one piece, so in a large one it comes less often. */
  readonly sweepsWholeCloud?: boolean;
  /** @internal It uses `journal`, for which the northbound replica needs every column. */
  readonly journals?: boolean;
  /** The columns that it reads. Others may be undefined, whatever the types say, unless it comes from `defineController`. */
  readonly northbound?: Columns<Northbound>;
  /** Likewise. With any, its keys also wait while the southbound replica is not ready. */
  readonly southbound?: Columns<Southbound>;
}

/** A context whose replicas have the columns `N` and `S`, and no others. */
export interface DeclaredContext<N, S> extends Omit<Context, 'nb' | 'sb'> {
  readonly nb: DeclaredReplica<Northbound, N>;
  readonly sb: DeclaredReplica<Southbound, S>;
}

export interface ControllerDefinition<N, S>
  extends
    BaseController<DeclaredContext<NoInfer<N>, NoInfer<S>>>,
    Pick<Controller, 'yieldsToPython' | 'standsInForPython'> {
  readonly northbound?: N;
  readonly southbound?: S;
}

/** Types a controller by the columns that it declares, so that reading any other does not compile. */
export function defineController<
  const N extends Columns<Northbound> = object,
  const S extends Columns<Southbound> = object,
>(definition: ControllerDefinition<N, S>): Controller {
  return definition as Controller;
}

/** The controllers that a role consists of, under these settings. */
export type Role = (settings: Settings) => Controller[];
