import { v5 as uuid5 } from 'uuid';
import type { Inventory } from './api.js';

/** Kilobits a second. Zero or absent offers nothing in that direction. */
export interface Bandwidth {
  readonly egress?: number | null | undefined;
  readonly ingress?: number | null | undefined;
}

/** What a mechanism driver's providers have in common. */
export interface Driver {
  readonly agentType: string;
  readonly uuidNamespace: string;
  readonly vnicTypes: readonly string[];
}

export interface Device {
  readonly name: string;
  readonly physnets: readonly string[];
  readonly carriesTunnels: boolean;
  readonly bandwidth: Bandwidth;
  readonly inventoryDefaults: Inventory;
}

export interface DesiredProvider {
  readonly uuid: string;
  readonly name: string;
  readonly traits: readonly string[];
  /** By resource class. Undefined for a provider whose inventories are not ours. */
  readonly inventories?: Readonly<Record<string, Inventory>>;
}

export const bandwidthClasses = {
  egress: 'NET_BW_EGR_KILOBIT_PER_SEC',
  ingress: 'NET_BW_IGR_KILOBIT_PER_SEC',
} as const;

const tunnelTrait = 'CUSTOM_NETWORK_TUNNEL_PROVIDER';

/** The provider between a hypervisor and its devices. */
export function agentProvider(driver: Driver, hypervisor: string): DesiredProvider {
  return {
    uuid: uuid5(hypervisor, driver.uuidNamespace),
    name: `${hypervisor}:${driver.agentType}`,
    traits: driver.vnicTypes.map((type) => customTrait(`VNIC_TYPE_${type}`)),
  };
}

export function deviceProvider(driver: Driver, hypervisor: string, device: Device): DesiredProvider {
  const agent = agentProvider(driver, hypervisor);
  const inventories: Record<string, Inventory> = {};
  for (const direction of ['egress', 'ingress'] as const) {
    const total = device.bandwidth[direction];
    if (total) inventories[bandwidthClasses[direction]] = { ...device.inventoryDefaults, total };
  }
  return {
    uuid: deviceUuid(driver, hypervisor, device.name),
    name: `${agent.name}:${device.name}`,
    traits: [
      ...(device.carriesTunnels ? [tunnelTrait] : []),
      ...device.physnets.map((physnet) => customTrait(`PHYSNET_${physnet}`)),
      ...agent.traits,
    ],
    inventories,
  };
}

export function deviceUuid(driver: Driver, hypervisor: string, device: string): string {
  return uuid5(`${hypervisor}:${device}`, driver.uuidNamespace);
}

/** Traits of other kinds were put there by an operator, and stay. */
export function isOurTrait(trait: string): boolean {
  return trait === tunnelTrait || /^CUSTOM_(PHYSNET|VNIC_TYPE)_/.test(trait);
}

function customTrait(name: string): string {
  return `CUSTOM_${name.replace(/[^0-9A-Za-z]+/g, '_').toUpperCase()}`;
}
