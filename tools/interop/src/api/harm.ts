// Judges what a witness saw beside a live API. The journals say which of it was our doing.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Journal, type JournalContents } from '@ovnkeeper/revision-sync';
import type { Test } from 'tap';
import type { Call } from './neutron-api.js';
import { describeCall, errorsOf, failedByItself, missedRow } from './upstream-faults.js';
import type { Sighting, Witness } from './witness.js';

interface Run {
  witness: Witness;
  calls: readonly Call[];
  journals: readonly string[];
  logDirectory: string;
  /** Rows that the test itself has damaged beyond recognition. */
  destroyed?: ReadonlySet<string>;
}

export function tally(words: readonly string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${count} ${word}`).join(', ');
}

export async function testHarmless(
  t: Test,
  { witness, calls, journals, logDirectory, destroyed }: Run,
): Promise<void> {
  const isExcused = (op: string, { uuids }: Sighting): boolean =>
    op === 'delete' && uuids.some((uuid) => destroyed?.has(uuid));
  const written: JournalContents['units'] = [];
  for (const journal of journals) written.push(...(await Journal.read(journal)).units);
  const edits = written
    .flatMap((unit) => unit.edits)
    .filter((edit) => edit.op !== 'set' || edit.from !== edit.to);
  const ours = (op: string, sightings: Sighting[]): string[] => {
    const uuids = new Set(edits.filter((edit) => edit.op === op).map((edit) => edit.uuid));
    return sightings
      .filter((each) => each.uuids.some((uuid) => uuids.has(uuid)) && !isExcused(op, each))
      .map((each) => each.what);
  };

  const wasDeletedByOthers = (row: string | undefined): boolean =>
    row !== undefined &&
    !edits.some(
      (edit) => edit.op === 'delete' && [edit.uuid, edit.key].includes(row) && !destroyed?.has(edit.uuid),
    );

  const apiLog = await readFile(join(logDirectory, 'api.log'), 'utf8');
  const failed = calls
    .filter(({ status = 0 }) => status >= 500)
    .map((call) => ({ call, errors: errorsOf(call, apiLog) }));
  t.comment(
    `exceptions that the API logged: ${tally(apiLog.match(/(?<= ERROR \S+ )[\w.]+(?=: |$)/gm) ?? [])}`,
  );
  t.comment(
    `calls: ${tally(calls.map(({ method, status = 0 }) => (status < 400 ? method : `status ${status}`)))}`,
  );
  t.comment(`edits: ${tally(edits.map((edit) => `${edit.op} ${edit.table}`).sort())}`);
  t.comment(`rows seen: ${JSON.stringify(witness.seen)}`);
  t.comment(
    `by anyone: ${witness.deletedWhileLive.length} deleted while live, ${witness.duplicated.length} duplicated`,
  );

  t.ok(edits.length > 0, 'the repairs wrote something');
  t.strictSame(
    failed
      .filter(({ call, errors }) => !failedByItself(call, errors) && !wasDeletedByOthers(missedRow(errors)))
      .map(({ call, errors }) => `${describeCall(call)}\n${errors.match(/^[\w.]+(: .*)?$/gm)?.join('\n')}`),
    [],
    'no call fails because of a repair',
  );
  t.strictSame(ours('delete', witness.deletedWhileLive), [], 'no live row is deleted');
  t.strictSame(ours('insert', witness.duplicated), [], 'no row is duplicated');
  t.strictSame(ours('insert', witness.revokedButBack), [], 'no revoked rule returns');
}
