import { spawn } from 'node:child_process';
import { AnswerCounts, ProxyProcess } from '@ovnkeeper/metadata-proxy';
import { Sandbox, waitFor } from '@ovnkeeper/testbed';
import t from 'tap';

const sandbox = Sandbox.for(t);
const MALFORMED = {
  'no JSON': 'hello\n',
  nothing: 'null\n',
  'an order': '{"kind":"stop"}\n',
  'a level that is not offered': '{"kind":"log","level":"constructor","fields":{},"message":""}\n',
  'a status that is none': '{"kind":"answers","byStatus":[[12345,1]],"seconds":0}\n',
  'a count that falls': '{"kind":"answers","byStatus":[[200,-1]],"seconds":0}\n',
  'a line without an end': ' '.repeat(200_000),
};

await t.test('a proxy that sends nonsense is replaced, and changes nothing', async (t) => {
  const counts = new AnswerCounts();
  const errors: string[] = [];
  const logger = {
    debug: () => t.fail('a line was logged'),
    warn: () => t.fail('a line was logged'),
    error: ({ reason }: { reason?: string }) => errors.push(reason!),
  };
  const nova = { url: 'http://127.0.0.1:1', sharedSecret: '' };
  await Promise.all(
    Object.entries(MALFORMED).map(async ([name, line]) => {
      const proxy = new ProxyProcess({ nova, counts, logger: logger as never, debug: false });
      const says = [`{"kind":"ready"}\n${line}`, '{"kind":"ready"}\n'];
      // It says its piece, and ends when told to.
      const script = 'printf "%s%s%s" "$@"; exec grep -q stop';
      const pieces = (text: string) => text.match(/[^]{1,100000}/g)!;
      await proxy.start({
        sockets: [{ path: sandbox.freshPath('socket'), mode: 0o600 }],
        backlog: 1,
        spawn: (stdio) => spawn('sh', ['-c', script, 'sh', ...pieces(says.shift()!)], { stdio }),
      });
      await waitFor(`a new proxy after ${name}`, () => says.length === 0 && proxy.isServing);
      await proxy.close();
    }),
  );
  t.strictSame(
    errors,
    Object.keys(MALFORMED).map(() => 'SIGKILL: it sent a malformed message'),
  );
  t.equal(counts.byStatus.size, 0);
});
