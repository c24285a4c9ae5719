import { readdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { output, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { Journal, RotatingJournal } from '../src/index.js';

const sandbox = Sandbox.for(t);
const unitsIn = async (name: string) =>
  (await Journal.read(sandbox.path(name))).units.map(({ unit }) => unit);
const record = (journal: Journal, id: string) =>
  journal.record([{ unit: `port:${id}`, edits: [] }], undefined);

await t.test('each file is a whole journal, a repair stays in one, and the oldest go', async (t) => {
  const rotating = new RotatingJournal({ path: sandbox.path('log'), bytes: 60, backups: 2 });
  t.teardown(() => rotating.close());
  for (const id of 'ab') await rotating.use((journal) => record(journal, id));
  await rotating.use(async (journal) => {
    await record(journal, 'c1');
    await rotating.use((same) => record(same, 'beside'));
    await record(journal, 'c2');
  });
  await rotating.use((journal) => record(journal, 'd'));
  t.same((await readdir(sandbox.directory)).sort(), ['log', 'log.1', 'log.2']);
  t.same(await Promise.all(['log', 'log.1', 'log.2'].map(unitsIn)), [
    ['port:d'],
    ['port:c1', 'port:beside', 'port:c2'],
    ['port:b'],
  ]);

  await rename(sandbox.path('log'), sandbox.path('taken'));
  await rotating.use((journal) => record(journal, 'e'));
  t.same([await unitsIn('taken'), await unitsIn('log')], [['port:d'], ['port:e']]);
});

await t.test('another file is refused, and neither moved nor changed', async (t) => {
  const path = sandbox.path('notes');
  await writeFile(path, 'my notes');
  await t.rejects(
    new RotatingJournal({ path, bytes: 1, backups: 1 }).use(async () => {}),
    /is not an ovnkeeper journal/,
  );
  t.equal(await readFile(path, 'utf8'), 'my notes');
});

await t.test('a disk that was full for a while leaves a whole journal', async (t) => {
  const path = sandbox.path('tight');
  // Otherwise the test runner takes this signal for the end.
  process.on('SIGXFSZ', () => {});
  const limitFiles = (bytes: number | 'unlimited') =>
    output('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
  const rotating = new RotatingJournal({ path, bytes: 2 ** 20, backups: 1 });
  t.teardown(() => rotating.close());
  await rotating.use((journal) => record(journal, 'before'));
  await limitFiles((await stat(path)).size + 20);
  const refusal = await rotating.use((journal) => record(journal, 'torn')).catch(String);
  await limitFiles('unlimited');
  t.match(refusal, /disk full/);
  await rotating.use((journal) => record(journal, 'after'));
  t.same(await unitsIn('tight'), ['port:before', 'port:after']);
});
