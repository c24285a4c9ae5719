import type { Chassis } from '@ovnkeeper/ovn';
import type { UnitKey } from '@ovnkeeper/revision-sync';

type Members = ReadonlyMap<string, number>;

/** The groups that a server found working at its start, and has no leave to rewrite. */
export class FoundGroups {
  /** Their members as they were found. */
  readonly #members = new Map<UnitKey, string>();

  /**
   * The test for a pass, if it can spare any unit. A group is spared until someone else changes it, and never
   * with a member that has gone: a server that starts during an outage must mend that unasked.
   */
  sparing(
    chassis: readonly Chassis[],
    isFirstPass: boolean,
  ): ((unit: UnitKey, groups: readonly Members[]) => boolean) | undefined {
    if (!isFirstPass && this.#members.size === 0) return undefined;
    const registered = new Set(chassis.map(({ name }) => name));
    return (unit, groups) => {
      const names = groups.flatMap((members) => [...members.keys()]);
      const text = JSON.stringify(groups.map((members) => [...members]));
      if (isFirstPass) this.#members.set(unit, text);
      return names.every((name) => registered.has(name)) && this.#members.get(unit) === text;
    };
  }

  release(): void {
    this.#members.clear();
  }
}
