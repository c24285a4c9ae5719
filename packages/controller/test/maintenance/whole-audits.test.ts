import t from 'tap';
import { WholeAudits } from '../../src/roles/maintenance/whole-audits.js';

const { signal } = new AbortController();

await t.test('one audit answers all who asked before it began, and nobody else', async (t) => {
  const audits = new WholeAudits();
  const early = [audits.differing(signal), audits.differing(signal)];
  const first = audits.begin();
  const late = audits.differing(signal);
  first.compared(['port:a']);
  first.end();
  t.strictSame(await Promise.all(early), [['port:a'], ['port:a']]);
  t.ok(audits.isAwaited);

  const second = audits.begin();
  second.compared(['port:b']);
  t.ok(audits.isAwaited, 'until its end');
  second.end();
  t.strictSame(await late, ['port:b']);
  t.notOk(audits.isAwaited);
});

await t.test('an audit that is given up leaves its question to the next', async (t) => {
  const audits = new WholeAudits();
  const differing = audits.differing(signal);
  audits.begin();
  audits.begin().compared(['router:a']);
  t.strictSame(await differing, ['router:a']);
});

await t.test('the end of a turn ends the wait', async (t) => {
  const turn = new AbortController();
  const differing = new WholeAudits().differing(turn.signal);
  turn.abort(new Error('the lock is lost'));
  await t.rejects(differing, { message: 'the lock is lost' });
});
