import type { Port } from './records.js';

export interface Trunk {
  parentId: string;
  tag: number;
}

/** What OVN uses of `binding:profile`. At most one of `trunk`, `vtep` and `representor` is set. */
export interface BindingProfile {
  capabilities: readonly string[];
  migratingTo?: string;
  trunk?: Trunk;
  vtep?: { physicalSwitch: string; logicalSwitch: string };
  /** A virtual function of a SmartNIC that runs OVN itself. */
  representor?: { cardSerial: string; pfMac: string; vfNumber: number };
}

type Fields = Readonly<Record<string, unknown>>;

const EMPTY: BindingProfile = { capabilities: [] };

/** Throws on a profile that the API would have refused. */
export function parseBindingProfile(port: Pick<Port, 'bindingProfile' | 'vnicType'>): BindingProfile {
  if (port.bindingProfile === '' || port.bindingProfile === '{}') return EMPTY;
  const fields = parseObject(port.bindingProfile);
  const { capabilities = [], migrating_to: target } = fields;
  if (!Array.isArray(capabilities)) throw invalid('capabilities must be a list');

  const profile: BindingProfile = { capabilities: capabilities.map(String) };
  if (typeof target === 'string' && target !== '') profile.migratingTo = target;
  if ('parent_name' in fields || 'tag' in fields) {
    profile.trunk = { parentId: text(fields, 'parent_name'), tag: integer(fields, 'tag') };
    if (profile.trunk.tag < 0 || profile.trunk.tag > 4095) throw invalid('tag must be from 0 to 4095');
  } else if ('vtep-physical-switch' in fields || 'vtep-logical-switch' in fields) {
    const physicalSwitch = text(fields, 'vtep-physical-switch');
    if (physicalSwitch) profile.vtep = { physicalSwitch, logicalSwitch: text(fields, 'vtep-logical-switch') };
  } else if (port.vnicType === 'remote-managed' && 'card_serial_number' in fields) {
    profile.representor = {
      cardSerial: text(fields, 'card_serial_number'),
      pfMac: text(fields, 'pf_mac_address'),
      vfNumber: integer(fields, 'vf_num'),
    };
  }
  return profile;
}

const EXTERNAL_VNIC_TYPES = new Set(['direct', 'direct-physical', 'macvtap', 'baremetal']);

/** Its traffic bypasses Open vSwitch, so another chassis answers its DHCP and metadata requests. */
export function isExternal(port: Pick<Port, 'vnicType'>, profile: BindingProfile): boolean {
  return EXTERNAL_VNIC_TYPES.has(port.vnicType) && !profile.capabilities.includes('switchdev');
}

function parseObject(json: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw invalid('it is not JSON');
  }
  if (typeof value !== 'object' || Array.isArray(value)) throw invalid('it is not an object');
  return (value ?? {}) as Fields;
}

function text(fields: Fields, name: string): string {
  const value = fields[name];
  if (typeof value !== 'string') throw invalid(`${name} must be a string`);
  return value;
}

function integer(fields: Fields, name: string): number {
  const value = fields[name];
  if (typeof value !== 'number' || !Number.isInteger(value)) throw invalid(`${name} must be an integer`);
  return value;
}

function invalid(why: string): Error {
  return new Error(`its binding:profile cannot be used: ${why}`);
}
