import { canonicalAddress } from './addresses.js';

/** Where a request came from. */
export interface Caller {
  networkId: string;
  /** IPv4, or IPv6 in its shortest lower-case form. */
  address: string;
  /** In lower case, when the address is an IPv6 link-local one that was derived from a MAC. */
  mac?: string;
}

export interface Instance {
  instanceId: string;
  projectId: string;
}

/** Returns every match: the proxy serves a caller only if there is exactly one. */
export type FindInstances = (caller: Caller) => readonly Instance[] | Promise<readonly Instance[]>;

export interface InstancePort extends Instance {
  networkId: string;
  mac: string;
  /** IPv4 and IPv6 addresses, in any spelling. */
  addresses: readonly string[];
}

/** Indexes ports by network and address, so that a lookup costs the same however many there are. */
export function indexInstances(ports: Iterable<InstancePort>): (caller: Caller) => Instance[] {
  const index = new Map<string, Instance[]>();
  for (const { networkId, mac, addresses, instanceId, projectId } of ports) {
    const instance = { instanceId, projectId };
    for (const address of [mac.toLowerCase(), ...addresses.flatMap((text) => canonicalAddress(text) ?? [])]) {
      const key = keyOf(networkId, address);
      index.set(key, [...(index.get(key) ?? []), instance]);
    }
  }
  const at = (networkId: string, address: string | undefined): Instance[] =>
    address === undefined ? [] : (index.get(keyOf(networkId, address)) ?? []);
  return ({ networkId, address, mac }) => [...new Set([...at(networkId, address), ...at(networkId, mac)])];
}

function keyOf(networkId: string, address: string): string {
  return `${address} ${networkId}`;
}
