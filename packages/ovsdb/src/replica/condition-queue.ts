import type { Condition } from '../rows.js';
import { ConnectionError } from '../errors.js';
import type { Conditions } from './selection.js';

/** The fate of one requested change. */
class Ticket {
  outcome: 'waiting' | 'done' | { refusal: unknown } = 'waiting';

  isDone(): boolean {
    if (typeof this.outcome === 'object') throw this.outcome.refusal;
    return this.outcome === 'done';
  }
}

/** The newest wanted conditions. Changes made while one is in flight are merged into the next. */
export class ConditionQueue {
  #wanted: Conditions;
  #accepted: Conditions;
  #tickets: Ticket[] = [];
  #inFlight = 0;

  constructor(initial: Conditions) {
    this.#wanted = initial;
    this.#accepted = initial;
  }

  get needsSending(): boolean {
    return this.#wanted !== this.#accepted && this.#inFlight === 0;
  }

  change(tables: (readonly [string, readonly Condition[] | 'all'])[]): Ticket {
    const ticket = new Ticket();
    this.#wanted = new Map([...this.#wanted, ...structuredClone(tables)]);
    this.#tickets.push(ticket);
    return ticket;
  }

  /** If the server refuses the conditions, they go back to the last that it accepted. */
  async send(request: (conditions: Conditions) => Promise<void>): Promise<void> {
    const conditions = this.#wanted;
    const covered = this.#tickets.length;
    this.#inFlight++;
    try {
      await request(conditions);
      this.#accepted = conditions;
      for (const ticket of this.#tickets.splice(0, covered)) ticket.outcome = 'done';
    } catch (refusal) {
      if (refusal instanceof ConnectionError) throw refusal;
      this.#wanted = this.#accepted;
      for (const ticket of this.#tickets.splice(0)) ticket.outcome = { refusal };
      throw refusal;
    } finally {
      this.#inFlight--;
    }
  }
}
