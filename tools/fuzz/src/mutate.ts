import type { Random } from './random.js';

/** Long enough for work that grows with the square of a line's length to show as slow, and with its cube as a hang. */
const LONGEST_RUN = 20_000;
const DEEPEST = 20_000;

const TOKENS = [
  '{}[]":,\\=@/?#%&$;\'. \t\r\n\0'.split(''),
  ['\uFEFF', '\u202E', '\u{1F600}', '\\u0000', '\\ud800', '%ff', '${', '\n ', '://'],
  ['-1', '1e999', '9223372036854775808', 'null', '__proto__', 'constructor'],
].flat();

/** JSON as text, since some of it no JavaScript value prints as. */
const VALUES = [
  ['null', 'true', '0', '-1', '1.5', '1e999', '9007199254740993', '-9223372036854775809'],
  ['""', '"__proto__"', '"\\ud800"', '"\\u0000"', '[]', '{}', '[null]', '[[]]', '[{}]'],
  ['{"__proto__":null}', '{"toString":1,"valueOf":1}', '[{"toString":1}]', '{"length":1e9}'],
  ['["set"]', '["set",null]', '["set",[[]]]', '["map",[[]]]', '["uuid",1]'],
  '[{"$int64":"x"},9007199254740993]',
].flat();

export function mutateBytes(random: Random, input: string | Buffer): Buffer {
  let bytes = Buffer.from(input);
  for (let left = random.size(6); left > 0; left--) {
    const at = random.below(bytes.length + 1);
    const slice = (): Buffer => bytes.subarray(random.below(bytes.length)).subarray(0, random.size(200));
    const token = (): Buffer => Buffer.from(random.pick(TOKENS));
    const run = (unit: Buffer): Buffer =>
      Buffer.alloc(random.size(LONGEST_RUN), unit.length > 0 ? unit : ' ');
    const [removed, added] = random.pick<() => [number, Buffer]>([
      () => [1, Buffer.of(random.below(256))],
      () => [1, Buffer.of((bytes[at] ?? 0) ^ (1 << random.below(7)))],
      () => [random.size(bytes.length), Buffer.of()],
      () => [random.below(2), token()],
      () => [random.below(8), token()],
      () => [0, slice()],
      () => [0, run(random.oneIn(2) ? token() : bytes.subarray(at, at + random.size(12)))],
    ])();
    bytes = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  }
  return bytes;
}

/** Well-formed JSON with a few values replaced, dropped or renamed. It gets past the syntax, as bytes rarely do. */
export function mutateJson(random: Random, json: unknown): string {
  const root = { json: structuredClone(json) };
  const places = placesIn(root);
  const texts: string[] = [];
  const asText = (text: string): string => `<text ${texts.push(text) - 1}>`;
  const elsewhere = (): unknown => {
    const [parent, key] = random.pick(places);
    return structuredClone(parent[key]);
  };
  for (let left = random.size(4); left > 0; left--) {
    const [parent, key] = random.pick(places);
    const value = parent[key];
    const depth = random.size(DEEPEST);
    random.pick<() => unknown>([
      () => (parent[key] = asText(random.pick(VALUES))),
      () => (parent[key] = asText(random.pick(VALUES))),
      () => (parent[key] = elsewhere()),
      () => (parent[key] = typeof value === 'string' ? mutateBytes(random, value).toString() : [value]),
      () =>
        (parent[key] = asText(
          random.oneIn(2)
            ? `${'['.repeat(depth)}${']'.repeat(depth)}`
            : `${'{"a":'.repeat(depth)}0${'}'.repeat(depth)}`,
        )),
      () => (Array.isArray(parent) ? parent.splice(Number(key), 1) : delete parent[key]),
      () =>
        Object.defineProperty(parent, random.pick([random.pick(places)[1], '__proto__', 'toString']), {
          value: elsewhere(),
          enumerable: true,
          writable: true,
          configurable: true,
        }),
    ])();
  }
  return (JSON.stringify(root.json) ?? '').replace(
    /"<text (\d+)>"/g,
    (marker, index: string) => texts[Number(index)] ?? marker,
  );
}

/** Mostly the structure, sometimes the bytes. */
export function mutate(random: Random, json: unknown): Buffer {
  return random.oneIn(3) ? mutateBytes(random, JSON.stringify(json)) : Buffer.from(mutateJson(random, json));
}

type Place = [parent: Record<string, unknown>, key: string];

function placesIn(json: unknown): Place[] {
  if (typeof json !== 'object' || json === null) return [];
  return Object.entries(json).flatMap(([key, value]): Place[] => [
    [json as Place[0], key],
    ...placesIn(value),
  ]);
}
