import type { OldForm, ReleaseReport, SyncPlan } from '@ovnkeeper/neutron';

/** A plan, with what the report says beside it. */
export interface ShownPlan extends SyncPlan {
  readonly release: ReleaseReport;
  readonly oldForms: readonly OldForm[];
  readonly whyNotConvert: string | undefined;
  readonly uncheckedPlugins: readonly string[];
}
