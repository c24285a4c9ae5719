import type { describeChange } from '@ovnkeeper/interop';
import type { SoakCloud } from '../rig/cloud.js';

export type Change = Parameters<typeof describeChange>[0];

/** The guests' networks all have this range, so that only the network tells two guests apart. */
export const GUEST_SUBNET = { cidr: '192.168.0.0/24', metadata: '192.168.0.2', guest: '192.168.0.10' };

export interface GuestPort {
  id: string;
  networkId: string;
  mac: string;
  instanceId: string;
}

/** A cloud, and the users who change it. */
export interface Source {
  cloud: SoakCloud;
  /** From the start of one step of each kind to the next. */
  paceMs: Record<'change' | 'ports' | 'gateways' | 'guests', number>;
  /** A network and a router that stay, for other owners to attach their rows to. */
  lasting: { networkId: string; routerId: string };
  /** Does something that users might, and says what. */
  change(): Promise<string | string[]>;
  /** Makes a network with one port, which is bound to the hypervisor. */
  createGuest(): Promise<GuestPort>;
  deleteGuest(port: GuestPort): Promise<void>;
  /** Whether the source writes this SQL table. */
  writes: (table: string) => boolean;
  /** Whether the source rewrites rows of this NB table. */
  writesOvn: (table: string) => boolean;
  /** Whether the source itself leaves this difference in OVN. */
  excuses: (change: Change) => boolean;
}
