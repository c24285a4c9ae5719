import type { Dice } from '@ovnkeeper/interop';
import { METADATA_URLS, TestVm } from '@ovnkeeper/testbed';
import type { Agent } from '../rig/agent.js';
import { GUEST_SUBNET, type GuestPort, type Source } from './source.js';

const GUESTS = 3;

export interface Guest extends GuestPort {
  vm: TestVm;
  wasServed: boolean;
}

/** Machines on the real hypervisor. They come and go with their networks, and keep asking who they are. */
export class Guests {
  readonly present: Guest[] = [];
  /** Each time that a guest was told it is another instance. */
  readonly wrongAnswers: string[] = [];
  readonly #source: Source;
  readonly #agent: Agent;
  readonly #dice: Dice;

  constructor(source: Source, agent: Agent, dice: Dice) {
    this.#source = source;
    this.#agent = agent;
    this.#dice = dice;
  }

  async fill(): Promise<void> {
    while (this.present.length < GUESTS) await this.#boot();
  }

  async replaceOldest(): Promise<void> {
    await this.#boot();
    const oldest = this.present.shift() as Guest;
    await oldest.vm.unplug();
    await this.#source.deleteGuest(oldest);
  }

  /** Asks from any guest, and says how it went. */
  async ask(): Promise<string> {
    const guest = this.#dice.pick(this.present);
    if (await this.isServed(guest)) return 'metadata answered';
    return guest.wasServed ? 'metadata unanswered' : 'metadata not yet up for a new guest';
  }

  async isServed(guest: Guest): Promise<boolean> {
    const url = `${METADATA_URLS[4]}/latest/meta-data/instance-id`;
    const answer = await guest.vm.fetch(url, '--max-time', '2').catch(() => undefined);
    if (answer?.status !== 200) return false;
    if (answer.body !== guest.instanceId)
      this.wrongAnswers.push(`${guest.instanceId} was told ${answer.body}`);
    guest.wasServed = true;
    return true;
  }

  async #boot(): Promise<void> {
    const port = await this.#source.createGuest();
    const vm = await TestVm.plug(this.#agent.chassis, {
      port: port.id,
      mac: port.mac,
      addresses: [`${GUEST_SUBNET.guest}/24`],
      routes: [`default via ${GUEST_SUBNET.metadata}`],
    });
    this.present.push({ ...port, vm, wasServed: false });
  }
}
