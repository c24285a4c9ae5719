import { createHash } from 'node:crypto';

const NODE_NAMESPACE = Buffer.from('551ea055198242958bc7207a0d3c9231', 'hex');

/** A node is identified by its id and group. The hostname is for people to read. */
export interface RingNode {
  id: string;
  group: string;
  hostname: string;
}

/** Where the members of a ring record that they are alive. */
export interface RingStore {
  /** Records that the node is alive now, inserting it if it is new or was removed. */
  heartbeat(node: RingNode): Promise<void>;
  /** The ids of the group's nodes whose last heartbeat is at most `maxAgeMs` old. */
  liveNodes(group: string, maxAgeMs: number): Promise<string[]>;
  /** Removes this node and no other. A missing node is not an error. */
  remove(node: RingNode): Promise<void>;
}

/** The id that a Neutron worker with this group, host and process id would give itself. */
export function nodeId(group: string, host: string, pid: number): string {
  // A version 5 UUID without its dashes.
  const bytes = createHash('sha1').update(NODE_NAMESPACE).update(`${group}${host}${pid}`).digest();
  bytes[6] = (bytes[6]! & 0x0f) | 0x50;
  bytes[8] = (bytes[8]! & 0x3f) | 0x80;
  return bytes.toString('hex', 0, 16);
}

/** A store for members that share one process. `now` gives the time in milliseconds. */
export function memoryRingStore(now: () => number = Date.now): RingStore {
  const heartbeatsByGroup = new Map<string, Map<string, number>>();
  return {
    async heartbeat({ id, group }) {
      const heartbeats = heartbeatsByGroup.get(group) ?? new Map<string, number>();
      heartbeatsByGroup.set(group, heartbeats.set(id, now()));
    },
    async liveNodes(group, maxAgeMs) {
      const heartbeats = [...(heartbeatsByGroup.get(group) ?? [])];
      return heartbeats.filter(([, time]) => now() - time <= maxAgeMs).map(([id]) => id);
    },
    async remove({ id, group }) {
      heartbeatsByGroup.get(group)?.delete(id);
    },
  };
}
