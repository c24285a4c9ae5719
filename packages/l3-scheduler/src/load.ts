import { MAX_CHASSIS } from './priorities.js';

/** Counts the lists that begin in one way, by the chassis that comes next. */
type Branches = Map<string, { count: number; next: Branches }>;

/** How many gateways each chassis has, counted once and then kept up to date. */
export class Load {
  readonly #lists: Branches = new Map();
  readonly #byRank = Array.from({ length: MAX_CHASSIS }, () => new Map<string, number>());

  add(list: readonly string[]): void {
    this.#count(list, 1);
  }

  remove(list: readonly string[]): void {
    this.#count(list, -1);
  }

  /** How many gateways have this chassis at this rank. Rank 0 is the primary. */
  at(rank: number, chassis: string): number {
    return this.#byRank[rank]?.get(chassis) ?? 0;
  }

  /** For each chassis, how many gateways it takes over when all those `ahead` fail. */
  behind(ahead: readonly string[]): (chassis: string) => number {
    let branches: Branches | undefined = this.#lists;
    for (const name of ahead) branches = branches?.get(name)?.next;
    return (chassis) => branches?.get(chassis)?.count ?? 0;
  }

  #count(list: readonly string[], step: number): void {
    let branches = this.#lists;
    for (const [rank, name] of list.slice(0, MAX_CHASSIS).entries()) {
      this.#byRank[rank]?.set(name, this.at(rank, name) + step);
      const branch = branches.get(name) ?? { count: 0, next: new Map() };
      branches.set(name, branch);
      branch.count += step;
      branches = branch.next;
    }
  }
}
