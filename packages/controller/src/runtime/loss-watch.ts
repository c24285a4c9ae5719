import { ChangeFeed, chunks, externalId, isPlacement } from '@ovnkeeper/neutron';
import type { Replica } from '@ovnkeeper/ovsdb';
import { withoutDeletions, type Change, type UnitKey } from '@ovnkeeper/revision-sync';
import type { Databases } from '@ovnkeeper/runtime';
import { pause, Wakeup } from '@ovnkeeper/work-queue';
import type { NorthboundContents, Turn } from '../context.js';
import type { Controller } from '../controller.js';
import { everyUnit, SLICE } from '../shared/every-unit.js';
import { LossEvidence } from './loss-evidence.js';
import type { Connected } from './open-neutron.js';
import { signAtStart, watchForSigns } from './signs-of-loss.js';

const LOOK_AGAIN_MS = 1000;
const LOST = 'the northbound database is lost or an old copy';

/** The server's own controllers write these, and wait for the verdict. */
const OWN_FIELDS = [
  'external_mac',
  ...[externalId.hostId, externalId.parentHostname].map((key) => `external_ids:${key}`),
];

/**
 * Keeps a server's controllers from writing fragments into a lost northbound database, from the first sign until what
 * was lost has been seen right. Every server judges for itself: it may be Python that holds the maintenance lock.
 */
export class LossWatch implements NorthboundContents {
  state: NorthboundContents['state'] = 'sound';
  replacements = 0;
  readonly #connected: Connected;
  readonly #databases: Databases;
  readonly #writers: readonly string[];
  readonly #suspected = new Wakeup();
  #sign = '';
  #evidence: LossEvidence | undefined;
  /** Nobody saw what changed, so every missing row counts. */
  #wasLostAtStart = false;

  /** `writers` are the jobs that may write all the same. */
  constructor(connected: Connected, databases: Databases, writers: readonly string[]) {
    this.#connected = connected;
    this.#databases = databases;
    this.#writers = writers;
    const nb = connected.nb as unknown as Replica;
    watchForSigns(nb, (sign, update) => {
      (this.#evidence ??= new LossEvidence(nb, connected.sync)).add(update);
      this.#suspect(sign);
    });
  }

  async lookForEarlierLoss(): Promise<void> {
    const sign = await signAtStart(this.#connected);
    this.#wasLostAtStart = sign !== undefined;
    if (sign !== undefined) this.#suspect(sign);
  }

  controller(): Controller {
    return {
      name: 'northbound-contents',
      runsOn: 'every-server',
      run: async (turn) => {
        while (!turn.signal.aborted) {
          if (this.state === 'sound') await this.#suspected.wait(turn.signal);
          else await this.#judge(turn);
        }
      },
      notReady: () => (this.state === 'lost' ? `${LOST}: ${this.#sign}` : undefined),
      metrics: () => [
        {
          name: 'ovnkeeper_northbound_lost',
          help: 'One from when the northbound database is found to be new or an old copy, until it has been repaired.',
          type: 'gauge',
          value: Number(this.state === 'lost'),
        },
      ],
    };
  }

  #suspect(sign: string): void {
    this.#sign = sign;
    this.replacements++;
    if (this.state === 'sound') this.state = 'in doubt';
    this.#connected.logger.warn(
      { sign },
      'the northbound database may have been replaced; comparing it with Neutron',
    );
    const admits = (job: string): boolean => this.#writers.includes(job);
    this.#databases.fence('northbound', { reason: `${LOST}: ${sign}`, admits });
    this.#suspected.ring();
  }

  /** One resource that stays wrong is enough, so it goes on to the next slice only when this one is right. */
  async #judge(turn: Turn): Promise<void> {
    const { replacements } = this;
    const isEvidence = (change: Change): boolean =>
      (this.#wasLostAtStart && change.kind === 'insert') || this.#evidence?.accountsFor(change) === true;
    for (const slice of chunks(await this.#suspects(turn), SLICE)) {
      for (let wrong = await stillWrong(turn, slice, isEvidence); wrong.length > 0;) {
        await pause(LOOK_AGAIN_MS, turn.signal);
        wrong = await stillWrong(turn, wrong, isEvidence);
        if (replacements !== this.replacements) return;
        if (wrong.length > 0) this.#declareLost(turn, wrong);
      }
    }
    if (replacements !== this.replacements) return;
    this.state = 'sound';
    [this.#evidence, this.#wasLostAtStart] = [undefined, false];
    this.#databases.fence('northbound', undefined);
    turn.logger.info({}, 'nothing is lost from the northbound database now; writing to it again');
  }

  async #suspects(turn: Turn): Promise<UnitKey[]> {
    const touched = (await this.#evidence?.gather()) ?? [];
    if (!this.#wasLostAtStart) return touched;
    const feed = new ChangeFeed(turn);
    await feed.poll();
    return (await everyUnit(feed, turn.sync)).units;
  }

  #declareLost({ logger, settings }: Turn, wrong: readonly UnitKey[]): void {
    if (this.state === 'lost') return;
    this.state = 'lost';
    const advice =
      settings.ovnkeeper.heal === 'log'
        ? 'nothing is written to it until you run: ovnkeeper-sync --ovn-neutron_sync_mode repair'
        : 'the holder of the maintenance lock repairs it';
    logger.error({ sign: this.#sign, examples: wrong.slice(0, 3), advice }, LOST);
  }
}

/** What is owed does not count, since the revision loop waits too. */
async function stillWrong(
  { sync, settings, signal }: Turn,
  units: readonly UnitKey[],
  isEvidence: (change: Change) => boolean,
): Promise<UnitKey[]> {
  // A server that heals has done its part once nothing is missing: a deletion may not be allowed.
  const counts = (change: Change, unit: UnitKey): boolean =>
    isEvidence(change) &&
    !isOwnWork(change) &&
    (settings.ovnkeeper.heal === 'log' || withoutDeletions(change, unit));
  const plan = await sync.plan(units, { signal, follow: true });
  const wrong = plan.units.filter(({ unit, changes }) => changes.some((change) => counts(change, unit)));
  const owed = new Set(wrong.length > 0 ? await sync.pending() : []);
  return wrong.map(({ unit }) => unit).filter((unit) => !owed.has(unit));
}

function isOwnWork(change: Change): boolean {
  return (
    change.table === 'NB_Global' ||
    isPlacement(change) ||
    (change.kind === 'update' && OWN_FIELDS.includes(change.field))
  );
}
