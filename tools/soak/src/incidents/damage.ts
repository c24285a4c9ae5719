import type { Vandal } from '@ovnkeeper/interop';
import { REPLACES_ROW, type Damage } from '@ovnkeeper/testbed';
import type { Source } from '../change/source.js';
import type { Report } from '../report.js';
import type { Incident } from './incident.js';

interface Scene {
  vandal: Vandal;
  source: Source;
  report: Report;
  /** Keeps the cloud changing. */
  meanwhile(this: void, done: AbortSignal): Promise<void>;
  /** Of all the kinds of damage. */
  share: number;
}

/** Damage to NB, each piece of which must heal in time. It comes between rounds, since a fault may stop every healer. */
export function damage({ vandal, source, report, meanwhile, share }: Scene): Incident {
  const { networkId, routerId } = source.lasting;
  // Other owners' rows hang from these, and would go with them.
  const isFair = (unit: string, { kind }: Damage): boolean =>
    !(REPLACES_ROW.test(kind) && [`network:${networkId}`, `router:${routerId}`].includes(unit));
  return {
    name: 'damage NB',
    async run() {
      const done = new AbortController();
      // Upstream's API fails on rows that are not as it left them.
      const changing = source.writesOvn('Logical_Switch_Port') ? undefined : meanwhile(done.signal);
      const broken: string[] = [];
      try {
        for (let left = Math.ceil((await vandal.kinds(isFair)).length * share); left > 0;) {
          const strikes = await vandal.volley(isFair);
          left -= Math.max(1, strikes.length);
          for (const { kind, unit, outcome, ms } of strikes) {
            report.count(`damage that ${outcome === 'harmless' ? 'was' : 'has'} ${outcome}`);
            if (outcome === 'stayed')
              broken.push(`${unit}: ${kind}, and it still differs after ${Math.round(ms)} ms`);
          }
        }
      } finally {
        done.abort();
        await changing;
      }
      return broken;
    },
  };
}
