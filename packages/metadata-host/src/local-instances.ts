import type { LocalPort } from './local-network.js';
import type { Vswitch } from './vswitch.js';

/**
 * The instances that may be served. The southbound database says who has an address, but what the agent
 * knows of it can be old, and the address another guest's by now. So a port that the local switch has
 * shown on its instance counts only for as long as it stays there.
 */
export class LocalInstances {
  readonly #vswitch: Vswitch;
  readonly #publish: (ports: readonly LocalPort[]) => void;
  #ports: readonly LocalPort[] = [];
  #seenAttached = new Set<string>();

  constructor(vswitch: Vswitch, publish: (ports: readonly LocalPort[]) => void) {
    this.#publish = publish;
    this.#vswitch = vswitch;
    vswitch.onUpdate(() => this.setPorts(this.#ports));
  }

  setPorts(ports: readonly LocalPort[]): void {
    const seen = ports.filter((port) => this.#isAttached(port) || this.#seenAttached.has(keyOf(port)));
    this.#seenAttached = new Set(seen.map(keyOf));
    this.#ports = ports;
    this.#publish(ports.filter((port) => this.#isAttached(port) || !this.#seenAttached.has(keyOf(port))));
  }

  #isAttached({ portId, instanceId }: LocalPort): boolean {
    return this.#vswitch.isAttached(portId, instanceId);
  }
}

function keyOf({ portId, instanceId }: LocalPort): string {
  return `${portId} ${instanceId}`;
}
