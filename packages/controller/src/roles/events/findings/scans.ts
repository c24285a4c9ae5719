import type { CheckName, CheckReport, Finding } from '@ovnkeeper/diagnosis';
import type { Context } from '../../../context.js';

const LONGEST_KEPT_MS = 600_000;
/** These read the whole cloud, and find the same while OVN is still and no chassis dies or returns. */
const OF_THE_CLOUD: readonly CheckName[] = ['gateways', 'ports'];
/** Looking for stale MAC bindings makes the southbound server scan a table that can be huge. */
const KEPT: readonly CheckName[] = [...OF_THE_CLOUD, 'mac-bindings'];
/** Each ping of the agents changes these. */
const HEARTBEATS = ['NB_Global', 'SB_Global', 'Chassis_Private'];

/** Keeps the findings of the costly checks, so that they are not repeated without cause. */
export class Scans {
  readonly #kept = new Map<CheckName, { at: number; findings: Promise<Finding[]> }>();
  #liveness = '';
  #gateways: CheckReport['readings']['gateways'] = [];
  #hasReadGateways = false;

  watch({ nb, sb }: Pick<Context, 'nb' | 'sb'>): void {
    const onUpdate = (changes: readonly { table: string }[]): void => {
      if (changes.some(({ table }) => !HEARTBEATS.includes(table))) this.#outdate();
    };
    nb.onUpdate(onUpdate);
    sb.onUpdate(onUpdate);
  }

  async recall(check: CheckName, find: () => Promise<Finding[]>): Promise<Finding[]> {
    const [kept, at] = [this.#kept.get(check), performance.now()];
    if (kept && at - kept.at < LONGEST_KEPT_MS) return kept.findings;
    const findings = find();
    // Kept from the start, so that a change during the scan outdates it.
    if (KEPT.includes(check)) this.#kept.set(check, { at, findings });
    findings.catch(() => this.#kept.delete(check));
    if (check === 'gateways') this.#hasReadGateways = true;
    if (check === 'liveness') {
      const liveness = (await findings).map(({ code, resource }) => `${code} ${resource}`).join();
      if (liveness !== this.#liveness) this.#outdate();
      this.#liveness = liveness;
    }
    return findings;
  }

  /** Adds the readings of a scan that was spared. */
  complete({ readings, skipped }: CheckReport): void {
    if (this.#hasReadGateways) this.#gateways = readings.gateways;
    else if (!skipped.some(({ check }) => check === 'gateways')) readings.gateways = this.#gateways;
    this.#hasReadGateways = false;
  }

  #outdate(): void {
    for (const check of OF_THE_CLOUD) this.#kept.delete(check);
  }
}
