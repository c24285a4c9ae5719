import { hash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { Sandbox } from '@ovnkeeper/testbed';
import t from 'tap';
import { Journal, readSavedPlan } from '../src/index.js';

const file = Sandbox.for(t).freshPath('deep');
const nested = (depth: number) => `${'['.repeat(depth)}${']'.repeat(depth)}`;

async function readPlan(value: string) {
  const change = `{"kind":"update","table":"T","key":"k","field":"f","from":${value},"to":1}`;
  const units = `[{"unit":"a:b","changes":[${change}]}]`;
  await writeFile(file, `{"format":"ovnkeeper-plan","version":1,"units":${units},"sourceChanges":[]}`);
  return readSavedPlan(file, 'stamp');
}

async function readJournal(value: string) {
  const edit = `{"op":"set","table":"T","uuid":"u","column":"c","from":${value},"to":1}`;
  const record = `{"id":"1","at":"now","batch":[{"unit":"a:b","edits":[${edit}]}]}`;
  const sum = hash('sha256', record).slice(0, 16);
  await writeFile(file, `{"format":"ovnkeeper-journal","version":1}\n{"sum":"${sum}",${record.slice(1)}\n`);
  return Journal.read(file);
}

await t.test('a value too deep to walk is damage, and no stack overflow', async (t) => {
  for (const read of [readPlan, readJournal] as ((value: string) => Promise<object>)[]) {
    await t.resolves(read(nested(3)));
    await t.rejects(read(nested(20_000)), { name: 'FileFormatError' });
  }
});
