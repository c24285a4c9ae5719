import { render } from 'ink-testing-library';
import t from 'tap';
import { stripVTControlCharacters } from 'node:util';
import type { Readings } from '../src/top/panels.js';
import { Top } from '../src/top/view.js';

await t.test('a large sick cloud fits the screen, with every panel in view', async (t) => {
  const units = Array.from({ length: 500 }, (_, index) => ({
    unit: `port:${index}`,
    name: `\x1b[2J${'long'.repeat(50)}`,
    state: 'differs' as const,
  }));
  const readings: Readings = {
    ring: { error: 'cannot reach the database' },
    lock: { value: { name: 'lock', held: true } },
    drift: { value: { auditedAt: new Date(), examined: 900, units, sqlChanges: 0 } },
  };
  const { lastFrame, unmount } = render(<Top current={() => readings} />);
  const lines = stripVTControlCharacters(lastFrame() ?? '').split('\n');
  unmount();

  t.equal(lines.length, 23);
  t.match(lines.slice(1, 7), [
    /^Ring +! cannot reach/,
    /^Lock +the maintenance lock is held/,
    /^Agents +reading/,
    /^Gateways +reading/,
    /^Drift +! 500 of 900 resources differ/,
    /port:0 +\\u001b\[2Jlong.*…$/,
  ]);
  t.match(lines.at(-1), '... and 484 more');
});
