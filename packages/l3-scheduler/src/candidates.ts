import type { Chassis, Gateway } from './types.js';

type Needs = Pick<Gateway, 'physnet' | 'zoneHints' | 'excluded'>;

/** The names of the chassis that can host a gateway, sorted. Drained ones are included. */
export function candidates(gateway: Needs, chassis: readonly Chassis[]): string[] {
  return chassis
    .filter((one) => canHost(one, gateway))
    .map((one) => one.name)
    .sort();
}

function canHost(chassis: Chassis, { physnet, zoneHints, excluded }: Needs): boolean {
  return (
    chassis.isGateway &&
    (physnet === undefined || chassis.physnets.includes(physnet)) &&
    (zoneHints.length === 0 || zoneHints.some((zone) => chassis.zones.includes(zone))) &&
    !excluded?.includes(chassis.name)
  );
}

/** The candidates of every gateway that has the same needs. */
export interface Pool {
  readonly eligible: ReadonlySet<string>;
  /** The eligible chassis that are not drained, by name in sorted order. */
  readonly open: ReadonlyMap<string, Chassis>;
}

/** Returns a function that finds a gateway's pool. A cloud has few, so each is worked out once. */
export function poolFinder(chassis: readonly Chassis[]): (gateway: Needs) => Pool {
  const gatewayChassis = chassis
    .filter((one) => one.isGateway)
    .sort((left, right) => compareText(left.name, right.name));
  const pools = new Map<string, Pool>();
  return (gateway) => {
    const key = JSON.stringify([gateway.physnet, gateway.zoneHints, gateway.excluded]);
    let pool = pools.get(key);
    if (!pool) {
      const eligible = gatewayChassis.filter((one) => canHost(one, gateway));
      pool = {
        eligible: new Set(eligible.map((one) => one.name)),
        open: new Map(eligible.filter((one) => !one.drained).map((one) => [one.name, one])),
      };
      pools.set(key, pool);
    }
    return pool;
  };
}

/** By code unit, so that the result does not depend on the locale. */
export function compareText(left: string, right: string): number {
  if (left === right) return 0;
  return left < right ? -1 : 1;
}
