// An operator's changes to one group, under the rules of Neutron's l3-agents API.
import { candidates } from '@ovnkeeper/l3-scheduler';
import { shareAcrossCopies } from '@ovnkeeper/ovsdb';
import type { Members } from '../../projection/ha-groups/group-rows.js';
import {
  HIGHEST_PRIORITY,
  NO_MEMBERS,
  numbered,
  type Group,
  type Pool,
} from '../../projection/ha-groups/group-scheduler.js';
import { whyNoCandidate } from '../../projection/ha-groups/warnings.js';

/** A request that names nothing, or that would make a wrong group. Nothing was written. */
export class GatewayRequestError extends Error {
  static {
    shareAcrossCopies(this, 'neutron/GatewayRequestError');
  }

  override name = 'GatewayRequestError';
}

export type MemberEdit =
  /** By default it becomes the last standby. */
  | { kind: 'add'; chassis: string; priority?: number | undefined }
  | { kind: 'remove'; chassis: string }
  | { kind: 'priority'; chassis: string; priority: number };

type LivePool = Pool & { readonly dead: ReadonlySet<string> };

export function editMembers(group: Group, pool: LivePool, edit: MemberEdit): Members {
  try {
    return edited(group, pool, edit);
  } catch (error) {
    if (group.port && error instanceof GatewayRequestError)
      refuse(`gateway port ${group.port}: ${error.message}`);
    throw error;
  }
}

function edited(group: Group, pool: LivePool, edit: MemberEdit): Members {
  const { chassis } = edit;
  const present = group.present ?? NO_MEMBERS;
  if (group.foreign) refuse("the router uses another owner's HA chassis group");
  if (group.isUnplaced) refuse(`the router cannot be given a chassis: ${whyNoCandidate(group, pool)}`);
  if (edit.kind === 'add') {
    if (present.has(chassis)) refuse(`chassis ${chassis} is in the router's group already`);
    checkUsable(chassis, group, pool);
  } else if (!present.has(chassis)) {
    refuse(`chassis ${chassis} is not in the router's group`);
  }

  const members =
    edit.kind === 'remove' ? without(present, chassis) : withPriority(group, chassis, edit.priority);
  const [primary] = members.keys();
  if (primary === undefined) refuse(`chassis ${chassis} is the router's only one; add another first`);
  if (primary !== [...present.keys()][0]) checkUsable(primary, group, pool);
  return members;
}

function without(members: Members, chassis: string): Members {
  return new Map([...members].filter(([name]) => name !== chassis));
}

function withPriority(group: Group, chassis: string, wanted: number | undefined): Members {
  const others = without(group.present ?? NO_MEMBERS, chassis);
  const lowest = [...others.values()].at(-1);
  if (wanted === undefined && !lowest) return numbered(group, [...others.keys(), chassis]);

  const priority = wanted ?? (lowest ?? 0) - 1;
  if (!Number.isInteger(priority) || priority < 0 || priority > HIGHEST_PRIORITY) {
    refuse(`a priority is a whole number from 0 to ${HIGHEST_PRIORITY}, not ${priority}`);
  }
  for (const [name, taken] of others)
    if (taken === priority) refuse(`chassis ${name} has priority ${priority} already`);
  return new Map([...others, [chassis, priority] as const].sort((left, right) => right[1] - left[1]));
}

function checkUsable(chassis: string, group: Group, pool: LivePool): void {
  if (!candidates(group.needs, pool.chassis).includes(chassis)) {
    refuse(
      `chassis ${chassis} cannot host the router: it must be a gateway on the router's physnets and in its zones`,
    );
  }
  if (pool.chassis.some((one) => one.name === chassis && one.drained)) {
    refuse(`chassis ${chassis} is drained; undrain it first`);
  }
  if (pool.dead.has(chassis)) refuse(`chassis ${chassis} is dead: its ovn-controller does not answer`);
}

function refuse(reason: string): never {
  throw new GatewayRequestError(reason);
}
