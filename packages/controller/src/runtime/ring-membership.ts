import { Membership, RingObserver, type HashRing, type RingStore } from '@ovnkeeper/hashring';
import {
  PYTHON_RING_GROUP,
  releasesOf,
  ringNode,
  sqlRingStore,
  type Database,
  type Settings,
} from '@ovnkeeper/neutron';
import type { Logger } from '@ovnkeeper/ovsdb';
import type { Sharding } from '@ovnkeeper/runtime';
import { randomInt } from 'node:crypto';
import type { Ring } from '../context.js';

/** A server that stops cleanly is replaced within this long. */
const REFRESH_MS = 1000;
const PYTHON_REFRESH_MS = 2000;

export interface RingMembershipOptions {
  db: Database;
  settings: Settings;
  logger: Logger;
  /** The group to join. Without one, nothing is written and every key is ours. */
  group: string | undefined;
  /** Whether to join Python's group as well. */
  shared: boolean;
  canServe: () => boolean;
  onChange: () => void;
}

/**
 * A server's place in the rings. Our own group decides which server has a key, in both modes.
 * Python's group decides only whether that server waits for Python or acts at once.
 */
export class RingMembership implements Ring, Sharding {
  readonly #group: string | undefined;
  readonly #own: Membership | undefined;
  readonly #pythonObserver: RingObserver;
  readonly #pythonMember: Membership | undefined;
  readonly #id: string | undefined;

  constructor({ db, settings, logger, group, shared, canServe, onChange }: RingMembershipOptions) {
    const { ring_heartbeat_interval, ring_node_timeout, ring_leave_delay } = settings.ovnkeeper;
    const common = { store: sqlRingStore(db), logger, canServe, onChange };
    // Both sides must drop a dead node at the same time, or they would divide the keys differently.
    const pythonExpiryMs = (): number => releasesOf({ db, settings }).target.traits.ringExpirySeconds * 1000;
    const pythonStore: RingStore = {
      ...common.store,
      liveNodes: (name) => common.store.liveNodes(name, pythonExpiryMs()),
    };
    const python = { ...common, store: pythonStore, refreshMs: PYTHON_REFRESH_MS };
    this.#group = group;
    this.#pythonObserver = new RingObserver({ ...python, group: PYTHON_RING_GROUP });
    if (group === undefined) return;

    // Not the process id, which is the same in every container.
    const node = ringNode(group, settings.DEFAULT.host, randomInt(2 ** 47));
    const heartbeatMs = ring_heartbeat_interval * 1000;
    this.#id = node.id;
    this.#own = new Membership({
      ...common,
      node,
      heartbeatMs,
      expiryMs: ring_node_timeout * 1000,
      refreshMs: REFRESH_MS,
    });
    // One id in both groups is how a server tells its peers from Python's workers.
    const pythonNode = { ...node, group: PYTHON_RING_GROUP };
    if (shared)
      this.#pythonMember = new Membership({
        ...python,
        node: pythonNode,
        heartbeatMs,
        lingerMs: ring_leave_delay * 1000,
      });
  }

  /** False only while there is a group to join and we are not in it. */
  get joined(): boolean {
    return this.#own?.joined ?? true;
  }

  get isShared(): boolean {
    return this.#pythonMember !== undefined;
  }

  owns(key: string): boolean {
    return this.#own?.owns(key) ?? true;
  }

  pythonGoesFirst(row?: { readonly _uuid: string }): boolean {
    const ring = this.#pythonRing();
    const isPython = (id: string | undefined): boolean =>
      id !== undefined && id !== this.#id && !this.#own?.ring.nodes.includes(id);
    return row && this.#pythonMember ? isPython(ring.nodeFor(row._uuid)) : ring.nodes.some(isPython);
  }

  /** Call this before any work: until then it is not known whether Python is there. */
  load(): Promise<void> {
    return this.#pythonObserver.refresh();
  }

  /** Settles once we have left, which in shared mode takes as long as Python needs to notice. */
  async run(signal: AbortSignal): Promise<void> {
    const leftPython = new AbortController();
    const python = this.#pythonMember?.run(signal).finally(() => leftPython.abort());
    const leave = python ? leftPython.signal : signal;
    await Promise.all([python, this.#own?.run(leave), this.#pythonObserver.run(leave)]);
  }

  sizes(): Record<string, number> {
    const sizes: Record<string, number> = { [PYTHON_RING_GROUP]: this.#pythonObserver.ring.nodes.length };
    if (this.#own && this.#group) sizes[this.#group] = this.#own.ring.nodes.length;
    return sizes;
  }

  /** A member's view stays as it was when it left, as does the cache of Python's workers. */
  #pythonRing(): HashRing {
    const own = this.#pythonMember?.ring;
    return own && own.nodes.length > 0 ? own : this.#pythonObserver.ring;
  }
}
