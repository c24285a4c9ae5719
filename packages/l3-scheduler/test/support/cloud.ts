import fc from 'fast-check';
import { schedule, type Chassis, type Gateway, type Move } from '../../src/index.js';

export const seeded = { seed: 20261225, numRuns: 300 };

export function makeChassis(count: number, zones = 0): Chassis[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `gw${index}`,
    isGateway: true,
    physnets: ['physnet1'],
    zones: zones > 0 ? [`az${index % zones}`] : [],
  }));
}

export function gateway(id: string, chassis: string[] = [], more: Partial<Gateway> = {}): Gateway {
  return { id, physnet: 'physnet1', zoneHints: [], chassis, ...more };
}

export function applied(gateways: readonly Gateway[], moves: readonly Move[]): Gateway[] {
  const lists = new Map(moves.map((move) => [move.gateway, move.to]));
  return gateways.map((each) => ({ ...each, chassis: lists.get(each.id) ?? each.chassis }));
}

export function scheduled(count: number, chassis: readonly Chassis[]): Gateway[] {
  const gateways = Array.from({ length: count }, (_, index) => gateway(`r${index}`));
  return applied(gateways, schedule(gateways, chassis));
}

/** How many gateways each chassis has at a rank, once the `failed` one is passed over as OVN would. */
export function counts(gateways: readonly Gateway[], chassis: readonly Chassis[], rank = 0, failed = '') {
  const holders = gateways.map((each) => each.chassis.filter((name) => name !== failed)[rank]);
  return chassis
    .filter(({ name }) => name !== failed)
    .map(({ name }) => holders.filter((holder) => holder === name).length);
}

export const spread = (numbers: readonly number[]) => Math.max(...numbers) - Math.min(...numbers);

export const primaryChanges = (moves: readonly Move[]) =>
  moves.filter(({ from, to }) => from[0] !== to[0]).length;

const zones = fc.subarray(['az1', 'az2', 'az3'], { maxLength: 2 });

/** Small clouds with every kind of oddity: lost, ineligible, drained and repeated members, and long lists. */
export function clouds(maxChassis: number, maxGateways: number) {
  const facts = fc.record({
    isGateway: fc.constantFrom(true, true, true, false),
    physnets: fc.constantFrom(['physnet1'], ['physnet2'], ['physnet1', 'physnet2']),
    zones,
    drained: fc.constantFrom(false, false, false, false, true),
  });
  const needs = fc.record({
    physnet: fc.constantFrom('physnet1', 'physnet2', undefined),
    zoneHints: fc.oneof(fc.constant([]), zones),
    chassis: fc.array(
      fc.nat(maxChassis).map((index) => `gw${index}`),
      { maxLength: 7 },
    ),
    fixed: fc.constantFrom(false, false, false, false, true),
  });
  return fc.record({
    chassis: fc
      .array(facts, { maxLength: maxChassis, size: 'max' })
      .map((list): Chassis[] => list.map((one, index) => ({ ...one, name: `gw${index}` }))),
    gateways: fc
      .array(needs, { maxLength: maxGateways, size: 'max' })
      .map((list): Gateway[] => list.map((one, index) => ({ ...one, id: `r${index}` }))),
  });
}
