import { hostAgentKinds } from '@ovnkeeper/ovn';
import type { MapOf } from '@ovnkeeper/ovsdb';
import type { Logger } from '@ovnkeeper/service';
import { Wakeup } from '@ovnkeeper/work-queue';
import { agentId } from './agent-id.js';
import type { Flavour } from './settings.js';
import type { SouthboundReplica } from './southbound.js';
import type { Vswitch } from './vswitch.js';

export interface RegistrationOptions {
  southbound: SouthboundReplica;
  vswitch: Vswitch;
  flavour: Flavour;
  agentDownSeconds: number;
  logger: Logger;
}

/** Port binding reads the bridge's name from this key. */
const BRIDGE_KEY = 'neutron:ovn-bridge';
const RETRY_MS = 5000;

/** Spreads the answers of a cloud's agents to one ping, but never so widely that one seems dead. */
export function heartbeatDelayMs(agentDownSeconds: number, random = Math.random()): number {
  return random * 1000 * Math.max(3, Math.min(Math.floor(agentDownSeconds / 3), 10));
}

/** Keeps the keys by which Neutron lists this agent, and sees it alive, in the chassis' private row. */
export class Registration {
  readonly #options: RegistrationOptions;
  /** The UUID of the row in which the agent last registered. */
  #registeredIn: string | undefined;
  #heartbeatDue: number | undefined;

  constructor(options: RegistrationOptions) {
    this.#options = options;
  }

  get registered(): boolean {
    return this.#row !== undefined && this.#row._uuid === this.#registeredIn;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { southbound, vswitch, logger } = this.#options;
    const wakeup = new Wakeup();
    southbound.onChange('SB_Global', () => wakeup.ring());
    southbound.onChange('Chassis_Private', () => wakeup.ring());
    vswitch.onSettingsChange(() => wakeup.ring());

    while (!signal.aborted) {
      try {
        await this.#align(signal);
        await wakeup.wait(signal, (this.#heartbeatDue ?? Infinity) - performance.now());
      } catch (error) {
        if (!signal.aborted) logger.warn({ error }, 'could not write to Chassis_Private; will try again');
        await wakeup.wait(signal, RETRY_MS);
      }
    }
  }

  async #align(signal: AbortSignal): Promise<void> {
    const { southbound, flavour, agentDownSeconds, logger } = this.#options;
    const row = this.#row;
    const changes = row ? this.#changes(row.name, row.external_ids) : {};
    const keys = Object.keys(changes);

    if (this.registered && keys.length === 1 && keys[0] === hostAgentKinds[flavour].counterKey) {
      this.#heartbeatDue ??= performance.now() + heartbeatDelayMs(agentDownSeconds);
      if (performance.now() < this.#heartbeatDue) return;
    }
    this.#heartbeatDue = undefined;
    if (!row) return;

    if (keys.length > 0) {
      const transaction = southbound.client.transaction();
      transaction.setKeys('Chassis_Private', row._uuid, 'external_ids', changes);
      await transaction.commit({ signal });
    }
    if (this.#registeredIn !== row._uuid) logger.info({ chassis: row.name, flavour }, 'registered the agent');
    this.#registeredIn = row._uuid;
  }

  #changes(chassisName: string, present: MapOf): MapOf<string | undefined> {
    const { southbound, vswitch, flavour } = this.#options;
    const own = hostAgentKinds[flavour];
    const other = hostAgentKinds[flavour === 'metadata' ? 'neutron' : 'metadata'];
    // The other agent's keys go only once: were it running too, the two would undo each other for ever.
    const obsolete = this.registered ? [] : [other.idKey, other.counterKey, other.descriptionKey];
    const wanted: [string, string | undefined][] = [
      [own.idKey, present[own.idKey] ?? agentId(flavour, chassisName)],
      [own.counterKey, String(southbound.rows('SB_Global')[0]?.nb_cfg ?? 0)],
      [BRIDGE_KEY, vswitch.bridgeName],
      ...obsolete.map((key): [string, undefined] => [key, undefined]),
    ];
    return Object.fromEntries(wanted.filter(([key, value]) => present[key] !== value));
  }

  get #row(): { _uuid: string; name: string; external_ids: MapOf } | undefined {
    const { southbound, vswitch } = this.#options;
    return southbound.rows('Chassis_Private').find(({ name }) => name === vswitch.chassisName);
  }
}
