import { planSync } from './cloud-sync.js';
import type { Cloud } from './open-cloud.js';

/** What a repair would find, in brief. */
export interface Drift {
  readonly auditedAt: Date;
  readonly examined: number;
  readonly units: readonly {
    unit: string;
    name: string | undefined;
    /** `in flight`: it changed so lately that Neutron may still be writing it. */
    state: 'differs' | 'blocked' | 'in flight';
  }[];
  readonly sqlChanges: number;
}

/** Compares the whole cloud with OVN, and writes nothing. */
export async function auditDrift(cloud: Cloud, signal?: AbortSignal): Promise<Drift> {
  const { northbound, sql, findings } = await planSync(cloud, { mode: 'log', signal });
  const units = northbound.units
    .filter(({ changes, blocked }) => changes.length > 0 || blocked !== undefined)
    .map(({ unit, name, blocked, recent }) => ({ unit, name, state: stateOf(blocked, recent) }));
  for (const { unit, name, severity } of findings)
    if (severity === 'problem' && !units.some((each) => each.unit === unit))
      units.push({ unit, name, state: 'blocked' });
  return { auditedAt: new Date(), examined: northbound.examined, units, sqlChanges: sql.length };
}

function stateOf(blocked: string | undefined, recent: boolean | undefined): Drift['units'][number]['state'] {
  if (blocked !== undefined) return 'blocked';
  return recent ? 'in flight' : 'differs';
}
