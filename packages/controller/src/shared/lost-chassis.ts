import { isMost } from '@ovnkeeper/neutron';
import type { sb as southbound } from '@ovnkeeper/ovn';
import type { Context } from '../context.js';

const losses = new WeakMap<object, Map<string, string>>();

/**
 * The host names, by chassis name, of the chassis that went in one stroke with most others and are not back.
 * That is how a rebuilt southbound database looks, however many had registered again before we saw it.
 * The map is live, and begins with the first call for a replica: make that in `watch`.
 */
export function lostTogether({ sb }: Pick<Context, 'sb'>): ReadonlyMap<string, string> {
  const known = losses.get(sb);
  if (known) return known;
  const lost = new Map<string, string>();
  losses.set(sb, lost);
  sb.onUpdate((changes) => {
    const rowsThat = (happened: string): southbound.Chassis[] =>
      changes.flatMap((change) =>
        change.table === 'Chassis' && change.kind === happened ? (change.row as southbound.Chassis) : [],
      );
    const [gone, come] = [rowsThat('delete'), rowsThat('insert')];
    const before = sb.count('Chassis') + gone.length - come.length;
    if (isMost(gone.length, before)) for (const { name, hostname } of gone) lost.set(name, hostname);
    for (const { name } of come) lost.delete(name);
  });
  return lost;
}
