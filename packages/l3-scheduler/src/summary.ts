import { compareText, poolFinder } from './candidates.js';
import { Load } from './load.js';
import { MAX_CHASSIS } from './priorities.js';
import type { Chassis, Gateway } from './types.js';

export interface ChassisLoad {
  readonly name: string;
  /** How many gateways have it as primary, as first standby, and so on. Only eligible members count. */
  readonly ranks: readonly number[];
  /** What its failure would do: how many gateways each survivor takes, most first. */
  readonly takeovers: readonly { readonly chassis: string; readonly gateways: number }[];
  /** The most primaries that one survivor would then have. */
  readonly busiestSurvivor: number;
  /** How many gateways its failure would leave with no chassis. */
  readonly stranded: number;
}

export interface LoadSummary {
  /** Every gateway chassis, by name. */
  readonly chassis: readonly ChassisLoad[];
  /** The ids of the gateways that have no eligible chassis in their list. */
  readonly unhosted: readonly string[];
}

/** The load as it is now, and what the failure of each chassis would do. */
export function summarize(gateways: readonly Gateway[], chassis: readonly Chassis[]): LoadSummary {
  const poolOf = poolFinder(chassis);
  const load = new Load();
  const unhosted: string[] = [];
  for (const gateway of gateways) {
    const { eligible } = poolOf(gateway);
    const list = [...new Set(gateway.chassis)].filter((name) => eligible.has(name));
    if (list.length === 0) unhosted.push(gateway.id);
    load.add(list);
  }

  const names = chassis.flatMap((one) => (one.isGateway ? [one.name] : [])).sort(compareText);
  const loadOf = (name: string): ChassisLoad => {
    const takenBy = load.behind([name]);
    const survivors = names.filter((other) => other !== name);
    const takeovers = survivors
      .map((survivor) => ({ chassis: survivor, gateways: takenBy(survivor) }))
      .filter((takeover) => takeover.gateways > 0)
      .sort((left, right) => right.gateways - left.gateways);
    return {
      name,
      ranks: Array.from({ length: MAX_CHASSIS }, (_, rank) => load.at(rank, name)),
      takeovers,
      busiestSurvivor: Math.max(0, ...survivors.map((survivor) => load.at(0, survivor) + takenBy(survivor))),
      stranded: takeovers.reduce((left, takeover) => left - takeover.gateways, load.at(0, name)),
    };
  };
  return { chassis: names.map(loadOf), unhosted: unhosted.sort(compareText) };
}
