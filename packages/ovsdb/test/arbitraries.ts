import fc from 'fast-check';
import type { Atom, Value } from '../src/index.js';
import type { AtomName, ColumnType } from './support.js';

const AWKWARD = [
  '',
  '__proto__',
  'constructor',
  'toString',
  '0',
  '-1',
  'set',
  'uuid',
  '"',
  '\\',
  '\\"',
  '}]',
  '\u{1F600}',
  '\uFFFD',
  '\uE000',
];
const LOOKALIKES = ['{"$int64":"1"}', '12345678901234567890', '"00000000-0000-4000-8000-000000000001":{'];

export const text = fc.oneof(
  fc.constantFrom(...AWKWARD, ...LOOKALIKES),
  fc.string({ maxLength: 4 }),
  fc.string({ unit: 'grapheme', maxLength: 4 }).filter((value) => !value.includes('\0')),
);

export const integer = fc
  .oneof(
    fc.bigInt(-3n, 3n),
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc.constantFrom(2n ** 53n - 1n, 2n ** 53n, 2n ** 53n + 1n, -(2n ** 53n), -(2n ** 63n), 2n ** 63n - 1n),
  )
  .map((value) => (Number.isSafeInteger(Number(value)) ? Number(value) : value));

export const atoms: Record<AtomName, fc.Arbitrary<Atom>> = {
  integer,
  // The server prints reals to 15 digits.
  real: fc.oneof(
    fc.integer({ min: -8, max: 8 }).map((eighths) => eighths / 8),
    fc.constantFrom(1e18, -2.5e-7, 0.000123456789012345, 123456789012345),
  ),
  boolean: fc.boolean(),
  string: text,
  uuid: fc.oneof(
    fc.uuid(),
    fc.constantFrom(...['0', '1', 'f'].map((digit) => `${digit}0000000-0000-0000-0000-000000000000`)),
  ),
};

export function valueOf({ key, value, min = 1, max = 1 }: ColumnType): fc.Arbitrary<Value> {
  const size = { minLength: min, maxLength: max === 'unlimited' ? 4 : max };
  if (value) {
    const pairs = fc.uniqueArray(fc.tuple(atoms[key], atoms[value]), { ...size, selector: ([name]) => name });
    return pairs.map((entries) => Object.fromEntries(entries.map(([name, item]) => [String(name), item])));
  }
  const members = fc.uniqueArray(atoms[key], size);
  return max === 1 ? members.map(([member]) => member) : members;
}
