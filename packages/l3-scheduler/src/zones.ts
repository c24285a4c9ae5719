import type { Chassis } from './types.js';

/**
 * The options that best survive the loss of the zones that `chosen` are in: those wholly elsewhere,
 * or else those that add a zone, or else all of them.
 */
export function inOtherZones(options: readonly Chassis[], chosen: readonly Chassis[]): readonly Chassis[] {
  if (chosen.length === 0) return options;
  const widening = options.filter((option) => addsZone(option, chosen));
  if (widening.length === 0) return options;
  const apart = widening.filter((option) => !option.zones.some((zone) => isCovered(zone, chosen)));
  return apart.length > 0 ? apart : widening;
}

export function addsZone(option: Chassis, chosen: readonly Chassis[]): boolean {
  return option.zones.some((zone) => !isCovered(zone, chosen));
}

function isCovered(zone: string, chosen: readonly Chassis[]): boolean {
  return chosen.some((chassis) => chassis.zones.includes(zone));
}
