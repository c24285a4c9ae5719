import t from 'tap';
import { parseIni } from '../src/ini.js';
import { Resolver } from '../src/resolver.js';

function chain(length: number, width: number) {
  const lines = Array.from({ length }, (_, n) => `v${n} = ${`$v${n + 1}`.repeat(width)}`);
  const file = parseIni('chain.conf', `[DEFAULT]\n${lines.join('\n')}\nv${length} = x`);
  return new Resolver({}, { flags: new Map(), env: {}, files: [file] });
}

await t.test('references that multiply, or go on and on, are refused', async (t) => {
  const refusal = { name: 'ConfigError', message: /^chain.conf:\d+: .*more than 250 substitutions/ };
  t.throws(() => chain(60, 2).resolve('DEFAULT.v0'), refusal);
  t.throws(() => chain(5000, 1).resolve('DEFAULT.v0'), refusal);
  const longest = chain(250, 1);
  t.strictSame(
    ['v0', 'v1'].map((name) => longest.resolve(`DEFAULT.${name}`).value),
    ['x', 'x'],
  );
});
