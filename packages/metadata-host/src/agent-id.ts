import { v5 as uuid5 } from 'uuid';
import type { Flavour } from './settings.js';

const RULES = {
  metadata: { namespace: 'd34bf9f6-da32-4871-9af8-15a4626b41ab', name: 'metadata_agent' },
  neutron: { namespace: 'fd7e0970-7164-11ed-80f0-00000003158a', name: 'ovn_agent' },
};

/** The id that Neutron's own agent would have on this chassis. */
export function agentId(flavour: Flavour, chassisName: string): string {
  const { namespace, name } = RULES[flavour];
  const chassisId = looseUuid(chassisName) ?? uuid5(chassisName, namespace, Buffer.alloc(16));
  return uuid5(name, chassisId);
}

/** Python takes any 32 hexadecimal digits for a UUID, whatever their version and punctuation. */
function looseUuid(text: string): Buffer | undefined {
  const digits = text.replace(/urn:|uuid:/g, '').replace(/^[{}]+|[{}]+$|-/g, '');
  return /^[\da-f]{32}$/i.test(digits) ? Buffer.from(digits, 'hex') : undefined;
}
