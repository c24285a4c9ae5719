import { differs, type Plan, type UnitKey } from '@ovnkeeper/revision-sync';
import { ChangeFeed } from './change-feed.js';
import { planSync } from './cloud-sync.js';
import type { Cloud, OpenCloud } from './open-cloud.js';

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
  const units = differingIn(northbound);
  for (const { unit, name, severity } of findings)
    if (severity === 'problem' && !units.some((each) => each.unit === unit))
      units.push({ unit, name, state: 'blocked' });
  return { auditedAt: new Date(), examined: northbound.examined, units, sqlChanges: sql.length };
}

/**
 * Returns a function that reads the drift. It audits when the last audit is `auditMs` old. Otherwise it compares only
 * the units that have changed on either side. Calls must not overlap.
 * @internal
 */
export function followDrift(cloud: OpenCloud, auditMs: number): (signal?: AbortSignal) => Promise<Drift> {
  const feed = new ChangeFeed(cloud);
  const touched = new Set<UnitKey>();
  cloud.sync.onTouched((units) => units.forEach((unit) => touched.add(unit)));
  let last: Drift | undefined;

  return async (signal) => {
    const before = last;
    // What has changed is forgotten as it is taken, so a failure is followed by an audit.
    last = undefined;
    await cloud.sync.observe();
    const inFlight = before?.units
      .filter(({ state }) => state === 'in flight')
      .map(({ unit }) => unit as UnitKey);
    const changed = new Set([...touched, ...(inFlight ?? [])]);
    touched.clear();
    for (const unit of await feed.poll()) changed.add(unit);
    if (!before || Date.now() - before.auditedAt.getTime() >= auditMs)
      return (last = await auditDrift(cloud, signal));
    if (changed.size === 0) return (last = before);

    const found = differingIn(await cloud.sync.plan([...changed], { follow: true, signal }));
    for (const { unit } of found) changed.add(unit as UnitKey);
    const others = before.units.filter(({ unit }) => !changed.has(unit as UnitKey));
    return (last = { ...before, units: [...found, ...others] });
  };
}

function differingIn({ units }: Plan): Drift['units'][number][] {
  return units
    .filter(differs)
    .map(({ unit, name, blocked, recent }) => ({ unit, name, state: stateOf(blocked, recent) }));
}

function stateOf(blocked: string | undefined, recent: boolean | undefined): Drift['units'][number]['state'] {
  if (blocked !== undefined) return 'blocked';
  return recent ? 'in flight' : 'differs';
}
