import type { PlanOptions, SavedPlan, Scope } from '@ovnkeeper/revision-sync';

/** `add` repairs but never deletes. `migrate` also converts what ML2/OVS left in the database. */
export type SyncMode = 'log' | 'add' | 'repair' | 'migrate';

export interface SyncRequest extends Pick<PlanOptions, 'force' | 'signal' | 'onProgress'> {
  mode: SyncMode;
  /** Default: every unit. */
  scope?: Scope | undefined;
  /** Only one of upstream's two halves. The southbound one is gateway placement and segment-host mappings. */
  side?: 'northbound' | 'southbound' | undefined;
  /** Do only what this plan holds too. */
  savedPlan?: SavedPlan | undefined;
}
