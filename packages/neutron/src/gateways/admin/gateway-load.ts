import { summarize, type ChassisLoad, type Gateway } from '@ovnkeeper/l3-scheduler';
import type { Chassis } from '@ovnkeeper/ovn';
import { splitUnitKey } from '../../resources/names.js';
import { asGateway, groupKey, type Group, type Pool } from '../../projection/ha-groups/group-scheduler.js';
import { whyNoCandidate } from '../../projection/ha-groups/warnings.js';

export interface GatewayLoad {
  readonly chassis: readonly (ChassisLoad & {
    hostname: string;
    zones: readonly string[];
    drained: boolean;
    dead: boolean;
  })[];
  readonly unhosted: readonly { id: string; name: string; port?: string; reason: string }[];
  /** Chassis that are marked as drained and are not gateways now, as while they restart. */
  readonly drainedAndAway: readonly string[];
}

export function gatewayLoad(
  pool: Pool,
  chassis: ReadonlyMap<string, Chassis>,
  { drained, dead }: { drained: ReadonlyMap<string, unknown>; dead: ReadonlySet<string> },
): GatewayLoad {
  const whyUnhosted = (group: Group): string => {
    const hosts = [...(group.present?.keys() ?? [])].flatMap((name) =>
      dead.has(name) ? (chassis.get(name)?.hostname ?? name) : [],
    );
    if (hosts.length > 0) return `its chassis are dead: ${hosts.join(', ')}`;
    return whyNoCandidate(group, pool) ?? 'it has candidates, and waits for a repair or a server to place it';
  };
  const alive = pool.chassis.filter(({ name }) => !dead.has(name));
  // OVN does not fail a pinned router over: it depends on the chassis of its pin alone.
  const serving = pool.groups.map((group): Gateway => {
    const gateway = asGateway(group);
    if (group.serves !== 'pinned router') return gateway;
    return { ...gateway, chassis: [...(group.servedBy?.keys() ?? [])] };
  });
  const summary = summarize(serving, alive);
  const unhosted = new Set(summary.unhosted);
  const loads = new Map(summary.chassis.map((load) => [load.name, load]));
  return {
    chassis: summarize([], pool.chassis).chassis.map((idle) => {
      const { name } = idle;
      const { hostname = '', zones = [] } = chassis.get(name) ?? {};
      return {
        ...(loads.get(name) ?? idle),
        hostname,
        zones,
        drained: drained.has(name),
        dead: dead.has(name),
      };
    }),
    unhosted: pool.groups
      .filter((group) => unhosted.has(groupKey(group)))
      .map((group) => ({
        id: splitUnitKey(group.unit).id,
        name: group.label,
        ...(group.port && { port: group.port }),
        reason: whyUnhosted(group),
      })),
    drainedAndAway: [...drained.keys()]
      .filter((name) => !pool.chassis.some((one) => one.name === name))
      .sort(),
  };
}
