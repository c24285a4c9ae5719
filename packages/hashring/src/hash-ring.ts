import { createHash } from 'node:crypto';

const POINTS_PER_NODE = 32;
const RING_SIZE = 2n ** 128n;

/** Positions are MD5 digests in hex, which sort as the numbers do. */
interface Point {
  position: string;
  node: string;
}

/**
 * Divides keys among nodes exactly as tooz does. A ring never changes once it is built.
 *
 * @example
 * new HashRing(['a', 'b']).nodeFor(row._uuid);
 */
export class HashRing {
  /** Sorted, without repeats. */
  readonly nodes: readonly string[];
  readonly #points: readonly Point[];

  constructor(nodeIds: Iterable<string>) {
    this.nodes = [...new Set(nodeIds)].sort();
    this.#points = this.nodes.flatMap(pointsOf).sort((a, b) => (a.position < b.position ? -1 : 1));
  }

  /** The node with the first point beyond the key's, or undefined if the ring is empty. */
  nodeFor(key: string): string | undefined {
    if (this.nodes.length <= 1) return this.nodes[0];
    const position = md5(key);
    let low = 0;
    let high = this.#points.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#points[middle]!.position > position) high = middle;
      else low = middle + 1;
    }
    return this.#points[low % this.#points.length]?.node;
  }

  /** The fraction of all keys that each node owns. */
  shares(): Map<string, number> {
    const shares = new Map(this.nodes.map((node) => [node, 0]));
    const last = this.#points.at(-1);
    if (!last) return shares;
    let arcStart = BigInt(`0x${last.position}`) - RING_SIZE;
    for (const { position, node } of this.#points) {
      const arcEnd = BigInt(`0x${position}`);
      shares.set(node, (shares.get(node) ?? 0) + Number(arcEnd - arcStart) / Number(RING_SIZE));
      arcStart = arcEnd;
    }
    return shares;
  }
}

// tooz feeds the id to one running digest, once before the first point and again for each point.
function pointsOf(node: string): Point[] {
  return Array.from({ length: POINTS_PER_NODE }, (_, index) => ({
    position: md5(node.repeat(index + 2)),
    node,
  }));
}

function md5(text: string): string {
  return createHash('md5').update(text).digest('hex');
}
