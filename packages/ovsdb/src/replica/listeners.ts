import type { Unsubscribe } from '../api/client.js';

/** Callbacks that cannot harm each other, or the connection, by throwing or rejecting. */
export class Listeners<Event> {
  readonly #onError: (error: unknown) => void;
  // Replaced and never altered, so one that is added during an event does not hear that event.
  #entries: readonly { listener: (event: Event) => unknown; active: boolean }[] = [];

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  add(listener: (event: Event) => unknown): Unsubscribe {
    const entry = { listener, active: true };
    this.#entries = [...this.#entries, entry];
    return () => {
      entry.active = false;
      this.#entries = this.#entries.filter((other) => other !== entry);
    };
  }

  emit(event: Event): void {
    for (const { listener, active } of this.#entries) {
      try {
        const result = active && listener(event);
        if (result instanceof Promise) result.catch(this.#onError);
      } catch (error) {
        this.#onError(error);
      }
    }
  }
}
