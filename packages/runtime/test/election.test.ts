import { waitFor } from '@ovnkeeper/testing';
import t from 'tap';
import { Databases } from '../src/databases.js';
import { Election } from '../src/election.js';

await t.test('a lock that the server keeps refusing is a problem', async (t) => {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const client = { whileLocked: () => Promise.reject(new Error('not allowed')) };
  const databases = new Databases({ names: [], logger, dryRun: false, command: 'test' });
  const election = new Election('mine', client as never, databases, logger);
  const stop = new AbortController();
  const running = election.run(async () => t.fail('it never leads'), stop.signal);
  t.match(
    await waitFor('the problem', () => election.problem),
    /the lock mine failed \d+ times in a row: not allowed/,
  );
  stop.abort();
  await running;
});
