import { withExternalIds, writeAsSeen, type Northbound, type Southbound } from '@ovnkeeper/ovn';
import type { Client } from '@ovnkeeper/ovsdb';
import type { Database } from '../../db/tables/index.js';
import type { Releases } from '../../releases/releases.js';
import type { Settings } from '../../settings/settings.js';
import { markedChassis, markKey, markValue } from '../../projection/ha-groups/chassis-marks.js';
import { GatewayView } from './gateway-view.js';
import { GroupKeeper } from '../group-keeper.js';
import { sameMembers } from '../../projection/ha-groups/group-rows.js';
import { groupKey, NO_MEMBERS } from '../../projection/ha-groups/group-scheduler.js';
import { GatewayRequestError } from './member-edits.js';
import { OvnState } from './ovn-state.js';
import { checkMoveOptions, moveInBatches, type MoveOptions, type MoveReport } from './paced-moves.js';
import type { GatewayPlan, GroupChange } from './plan.js';

export interface GatewayAdminOptions {
  db: Database;
  settings: Settings;
  nb: Client<Northbound>;
  sb: Client<Southbound>;
  /** @internal By default it monitors every row that tells. */
  releases?: () => Promise<Releases>;
}

/** What an operator can see and change of gateway placement. It lives as long as its clients. */
export class GatewayAdmin {
  readonly #ovn: OvnState;
  readonly #keeper: GroupKeeper;

  static async open(options: GatewayAdminOptions): Promise<GatewayAdmin> {
    return new GatewayAdmin(options, await OvnState.open(options));
  }

  private constructor({ db, settings, releases }: GatewayAdminOptions, ovn: OvnState) {
    this.#ovn = ovn;
    this.#keeper = new GroupKeeper({
      db,
      settings,
      nb: ovn.nb,
      chassis: () => ovn.chassis(),
      ...(releases && { releases }),
    });
  }

  async view(): Promise<GatewayView> {
    return new GatewayView(await this.#keeper.read('all'), this.#ovn.facts());
  }

  /** Applies a plan in batches. Each is confirmed in the southbound database before the next begins. */
  async apply({ changes, mark }: GatewayPlan, options: MoveOptions = {}): Promise<MoveReport> {
    checkMoveOptions(options);
    // The mark goes first, so that no server fills the places again that the moves free.
    if (mark && !options.signal?.aborted) await this.#setDrained(mark.chassis, mark.drained);
    return moveInBatches(
      changes,
      {
        write: (batch) => this.#write(batch),
        claimantOf: (binding) => this.#ovn.claimantOf(binding),
        usableChassis: () => this.#ovn.usableChassis(),
      },
      options,
    );
  }

  async #setDrained(chassis: string, drained: boolean): Promise<void> {
    const hostname = this.#ovn.chassis().find(({ name }) => name === chassis)?.hostname;
    if (this.#ovn.nb.count('NB_Global') === 0)
      throw new GatewayRequestError('the northbound database has no NB_Global row; run a repair first');
    const { nb } = this.#ovn;
    const mark = { [markKey('drained', chassis)]: drained ? markValue(new Date(), hostname) : undefined };
    await writeAsSeen({ nb, job: 'chassis marks' }, 'NB_Global', () =>
      nb
        .rows('NB_Global')
        .flatMap((global) =>
          markedChassis('drained', [global]).has(chassis) === drained ? [] : withExternalIds(global, mark),
        ),
    );
  }

  async #write(changes: readonly GroupChange[]): Promise<GroupChange[]> {
    const units = changes.map((change) => change.unit);
    const byKey = new Map(changes.map((change) => [groupKey(change), change]));
    const report = await this.#keeper.write(units, { revise: 'chosen', changes: byKey });
    const failure = report.units.find(({ outcome }) => outcome === 'failed' || outcome === 'blocked');
    if (failure) throw new Error(`cannot change the group of ${failure.unit}: ${failure.reason}`);

    const groups = (await this.#keeper.read(units)).pools.flatMap((pool) => pool.groups);
    const present = new Map(groups.map((group) => [groupKey(group), group.present]));
    return changes.filter((change) => sameMembers(present.get(groupKey(change)) ?? NO_MEMBERS, change.to));
  }
}
