import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { parseSchema } from '../src/index.js';
import { applyDifference, decodeValue } from '../src/wire/decode.js';
import { Framer } from '../src/wire/framer.js';
import { parseExactly, stringifyExactly, wrapInteger } from '../src/wire/json.js';
import { RowDecoder } from '../src/wire/row-decoder.js';
import { integer, text } from './arbitraries.js';
import { EVERY_TYPE, TABLES } from './support.js';

const seeded = { seed: 7, numRuns: 200 };
const pieceSizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });

function frame(bytes: Buffer, sizes: number[], limit = Infinity) {
  const seen: unknown[] = [];
  const framer = new Framer(
    { row: (...row) => seen.push(row), message: (message) => seen.push(message) },
    limit,
  );
  for (let at = 0, piece = 0; at < bytes.length; piece++) {
    framer.push(bytes.subarray(at, (at += sizes[piece % sizes.length]!)));
  }
  return seen;
}

const few = { maxLength: 3 };
const values = fc.array(fc.oneof(text, fc.integer(), fc.boolean(), fc.array(text, few)), few);
const rows = fc.uniqueArray(fc.tuple(fc.uuid(), fc.record({ insert: values })), {
  selector: ([uuid]) => uuid,
  maxLength: 4,
});
const message = fc.record({
  monitorId: fc.option(fc.nat(), { nil: undefined }),
  tables: fc.uniqueArray(fc.tuple(fc.constantFrom('A', 'B_2', 'params'), rows), {
    selector: ([name]) => name,
  }),
  indent: fc.constantFrom(0, 0, 1),
});

function wire(messages: (typeof message extends fc.Arbitrary<infer T> ? T : never)[]) {
  const expected: unknown[] = [];
  const texts = messages.map(({ monitorId, tables, indent }) => {
    const wrap = (keepRows: boolean) => {
      const body = Object.fromEntries(
        tables.map(([name, list]) => [name, Object.fromEntries(keepRows ? list : [])]),
      );
      const id = '11111111-1111-1111-1111-111111111111';
      return monitorId === undefined
        ? { result: [true, id, body], id: 1 }
        : { params: [monitorId, id, body], method: 'u' };
    };
    for (const [name, list] of tables)
      expected.push(...list.map(([uuid, row]) => [monitorId, name, uuid, { ...row }]));
    expected.push(wrap(false));
    return JSON.stringify(wrap(true), undefined, indent) + '\n'.repeat(indent);
  });
  return { bytes: Buffer.from(texts.join('')), expected };
}

await t.test('where reads end makes no difference', async (t) => {
  const property = fc.property(fc.array(message, { maxLength: 4 }), pieceSizes, (messages, sizes) => {
    const { bytes, expected } = wire(messages);
    assert.deepEqual(frame(bytes, sizes), expected);
  });
  t.doesNotThrow(() => fc.assert(property, seeded));
});

await t.test('nor does it over a long stream, with values larger than the buffer', async (t) => {
  const large = {
    monitorId: 1,
    indent: 0,
    tables: [['A', [[crypto.randomUUID(), { insert: ['é\\"'.repeat(100_000)] }]]]],
  };
  const messages = fc.sample(message, { seed: 7, numRuns: 400 });
  const { bytes, expected } = wire([...messages, large as (typeof messages)[0], ...messages]);
  for (const size of [997, 65_536, bytes.length])
    t.doesNotThrow(() => assert.deepEqual(frame(bytes, [size]), expected));
});

await t.test('a damaged message is refused unless it is still JSON', async (t) => {
  const damage = fc.tuple(fc.nat(), fc.constantFrom('', ...'{}[]",:\\ 0x'.split('')), fc.constantFrom(0, 1));
  let refused = 0;
  const property = fc.property(message, damage, pieceSizes, (original, [place, byte, removed], sizes) => {
    const good = wire([original]).bytes.toString();
    const at = place % good.length;
    const bad = good.slice(0, at) + byte + good.slice(at + removed);
    let seen: unknown[];
    try {
      seen = frame(Buffer.from(bad), sizes);
    } catch (error) {
      assert.ok(error instanceof Error && !(error instanceof TypeError) && !(error instanceof RangeError));
      refused++;
      return;
    }
    // Either the framer still waits for the end, or what it took for a message really is one.
    if (seen.some((item) => !Array.isArray(item))) JSON.parse(bad);
  });
  t.doesNotThrow(() => fc.assert(property, { ...seeded, numRuns: 1500 }));
  t.ok(refused > 250);
});

await t.test('nothing is kept past the size limit, whatever never ends', async (t) => {
  const row = '"00000000-0000-4000-8000-000000000001":';
  const endless = [
    ['{"a":"', 'x'],
    ['{"a":"', '\\\\'],
    ['{"a":[', '1,'],
    ['{', ' '],
    [`{"result":{"T":{${row}{"a":"`, 'x'],
    ['{"result":{', `"T":{${row}{}},`],
  ] as const;
  for (const [start, unit] of endless) {
    t.throws(
      () => frame(Buffer.from(start + unit.repeat(5000)), [100], 1000),
      /larger than the limit of 1000 bytes/,
    );
  }
  const manyRows = `{"result":{"T":{${`${row}{},`.repeat(5000)}${row}{}}}}`;
  t.equal(frame(Buffer.from(manyRows), [100], 1000).length, 5002, 'the limit is on a row, not on a download');
});

await t.test('64-bit integers survive printing and parsing, beside text that looks like them', async (t) => {
  const property = fc.property(
    fc.array(fc.oneof(integer, text, fc.constantFrom(0.1234567890123456, 1e21))),
    (params) => {
      const printed = stringifyExactly({
        params: params.map((item) => (typeof item === 'bigint' ? wrapInteger(item) : item)),
      });
      assert.deepEqual(frame(Buffer.from(printed), [5]), [{ params }]);
    },
  );
  t.doesNotThrow(() => fc.assert(property, seeded));
  t.equal(parseExactly('9007199254740993'), 9007199254740993n);
});

await t.test('the decoder gives a value of the right type or a clear error, for any JSON', async (t) => {
  const table = parseSchema({ name: 'Test', tables: TABLES }).tables.get('Wide')!;
  const decoder = new RowDecoder(table, table.columns.keys());
  const blank = decoder.create('id', {});
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, integer, fc.constantFrom(0.5, true, null, {})),
      fc.array(tie('json'), { maxLength: 2 }),
      fc.tuple(
        fc.constantFrom('set', 'map', 'uuid'),
        fc.oneof(tie('json'), fc.array(tie('json'), { maxLength: 2 })),
      ),
    ),
  }));
  const types = {
    integer: ['number', 'bigint'],
    real: ['number'],
    boolean: ['boolean'],
    string: ['string'],
    uuid: ['string'],
  };
  let accepted = 0;
  const property = fc.property(
    fc.constantFrom(...Object.entries(EVERY_TYPE)),
    json,
    fc.boolean(),
    ([name, type], input, modifies) => {
      let value;
      try {
        value = (
          modifies ? decoder.modify(blank, { [name]: input }) : decoder.create('id', { [name]: input })
        )[name];
      } catch (error) {
        return assert.match(
          (error as Error).message,
          new RegExp(`^Wide.${name}: .* is (not a|more than one)`, 's'),
        );
      }
      accepted++;
      assert.ok(Object.isFrozen(value));
      const held =
        typeof value === 'object'
          ? Object.values(value)
          : [value].filter((atom) => atom !== undefined || type.min !== 0);
      for (const atom of held) assert.ok(types[type.value ?? type.key].includes(typeof atom));
    },
  );
  t.doesNotThrow(() => fc.assert(property, { ...seeded, numRuns: 5000 }));
  t.ok(accepted > 200);
});

await t.test('a difference toggles members of a set, which stays sorted', async (t) => {
  const columns = { numbers: { type: { key: 'integer', min: 0, max: 'unlimited' } } };
  const column = parseSchema({ name: 'Test', tables: { T: { columns } } })
    .tables.get('T')!
    .columns.get('numbers')!;
  const members = fc.uniqueArray(fc.oneof(fc.integer({ min: -20, max: 20 }), fc.constant(2n ** 60n)));
  const property = fc.property(members, members, (held, toggled) => {
    const expected = [...held, ...toggled].filter((each) => held.includes(each) !== toggled.includes(each));
    const patched = applyDifference(column, decodeValue(column, ['set', held]), ['set', toggled]);
    assert.deepEqual(
      patched,
      expected.sort((left, right) => Number(left) - Number(right)),
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 300 }));
});
