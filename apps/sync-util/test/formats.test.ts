// Every release must still open the files that earlier ones wrote. Never regenerate a folder: add one.
import { readdirSync } from 'node:fs';
import { contentDifferences, fixture, northboundContent, Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { startRecorded, syncJson } from './support/command.js';

const cloud = await startRecorded(Sandbox.for(t), 'basic');
const { nb, sql } = cloud;
const versions = readdirSync(fixture('formats')).filter((name) => /^v\d+$/.test(name));
t.ok(versions.includes('v1'));

for (const version of versions) {
  const file = (name: string) => fixture(`formats/${version}/${name}`);
  const load = (name: string) => nb.replace({ file: file(`${name}.db.gz`) });

  await t.test(`a ${version} saved plan is applied in full`, async (t) => {
    await load('repaired');
    const repaired = await northboundContent(nb);
    await load('damaged');
    await sql.query("DELETE FROM segmenthostmappings WHERE host = 'compute1'");
    const { status, summary, changes, sql: sqlChanges } = await syncJson(cloud, 'apply', file('plan.json'));
    t.match({ status, ...summary }, { status: 0, withheld: 0, obsolete: 0, leftWrong: 0 });
    t.same([...new Set<string>(changes.map(({ kind }) => kind))].sort(), [
      'delete',
      'insert',
      'link',
      'move',
      'unlink',
      'update',
    ]);
    t.ok(sqlChanges.length > 0);
    t.same(contentDifferences(repaired, await northboundContent(nb)), []);
  });

  await t.test(`a ${version} journal is undone in full`, async (t) => {
    await load('damaged');
    const damaged = await nb.dump();
    await load('repaired');
    t.notSame(await nb.dump(), damaged);
    t.equal((await syncJson(cloud, 'undo', file('journal.jsonl'))).status, 0);
    t.same(await nb.dump(), damaged);
  });
}
