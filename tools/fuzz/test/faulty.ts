import type { Target } from '../src/target.js';

const faults: Record<string, () => unknown> = {
  valid: () => {},
  refuses() {
    throw new Error('a clear refusal');
  },
  slips: () => (undefined as unknown as string).length,
  wrapsASlip() {
    throw new Error('looks clear', { cause: new RangeError('is not') });
  },
  spins() {
    for (;;);
  },
  neverSettles: () => new Promise(() => {}),
  throwsLater: () =>
    new Promise(() =>
      setImmediate(() => {
        throw new Error('uncaught');
      }),
    ),
  hoards: () => Array.from({ length: 100 }, () => Buffer.allocUnsafeSlow(2 ** 27)),
};

export const kinds = Object.keys(faults);

/** A parser whose input names its fault. */
export const faulty: Target = {
  valid: [Buffer.from('valid')],
  generate: (random) => Buffer.from(random.pick(kinds)),
  parse: (input) => faults[input.toString()]!(),
  isOwnError: (error) => error.constructor === Error,
};
