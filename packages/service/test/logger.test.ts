import { Sandbox } from '@ovnkeeper/testing';
import fc from 'fast-check';
import { mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import t from 'tap';
import { createLogger, describeError, terminalSafe, type LogSettings } from '../src/index.js';

const sandbox = Sandbox.for(t);

async function open(settings: LogSettings) {
  const lines: string[] = [];
  const stderr = { write: (line: string) => lines.push(line) };
  return { lines, logger: await createLogger(settings, { name: 'tool', secrets: ['hun"ter2'], stderr }) };
}

await t.test('a record is one line of text, and debug records need `debug`', async (t) => {
  const { lines, logger } = await open({});
  logger.debug({}, 'Hidden');
  logger.warn({ name: 'a\nb\x1b[2J', count: 2n, ids: new Set(['x']) }, 'Odd port');
  t.equal(lines.length, 1);
  t.match(lines[0], /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \d+ WARNING tool \[-\] Odd port /);
  t.ok(lines[0]?.endsWith(' name="a\\nb\\u001b[2J" count=2 ids=["x"]\n'));

  const verbose = await open({ debug: true, use_json: true });
  verbose.logger.debug({ port: 'p1' }, 'Shown');
  t.match(JSON.parse(verbose.lines.join('')), { level: 'debug', name: 'tool', port: 'p1', msg: 'Shown' });
});

await t.test('a huge record is cut, and says by how much', async (t) => {
  const hosts = Array.from({ length: 3000 }, (_, index) => `compute-${index}.example.org`);
  const byHost = Object.fromEntries(hosts.map((host) => [host, hosts.slice(0, 50)]));
  const fields = { count: 3000, hosts, text: `${'\n'.repeat(9000)}hun"ter2`, byHost, name: 'last' };
  for (const use_json of [true, false]) {
    const { lines, logger } = await open({ use_json, debug: true });
    logger.info(fields, 'New chassis');
    logger.debug({ hosts }, 'Whole');
    t.ok(lines[0]!.length < 6000, `${lines[0]!.length} characters`);
    for (const part of [
      /count\W+3000/,
      /"compute-0.example.org",.*"... 29\d\d more"/,
      /more characters/,
      /New chassis/,
    ])
      t.match(lines[0], part);
    t.match(lines[0], use_json ? '"name_":"last"' : ' name=last');
    t.match(lines[1], 'compute-2999.');
  }
});

await t.test('secrets never reach the log', async (t) => {
  for (const use_json of [true, false]) {
    const { lines, logger } = await open({ use_json });
    const error = Object.assign(new Error('no', { cause: new Error('for hun"ter2') }), { sql: 'hunter3' });
    const loop = { 'X-Auth-Token': 'hunter4', url: 'mysql://u:hunter5@db/n', self: {} };
    loop.self = loop;
    logger.error({ error, loop }, 'Saw hun"ter2');
    t.notMatch(lines.join(''), /ter\d/);
    t.match(lines.join(''), 'no: for ****');
  }
});

await t.test('log_dir and log_file choose the file, which can be rotated or lost', async (t) => {
  const log_dir = sandbox.path('logs');
  mkdirSync(log_dir);
  const { lines, logger } = await open({ log_dir });
  logger.info({}, 'First');
  renameSync(`${log_dir}/tool.log`, `${log_dir}/tool.log.1`);
  logger.info({}, 'Second');
  t.match(readFileSync(`${log_dir}/tool.log`, 'utf8'), /^[^\n]*Second\n$/);
  t.strictSame(lines, []);

  const both = await open({ log_dir, log_file: 'own.log', use_journal: true });
  both.logger.error({}, 'Twice');
  t.equal(both.lines[0], `<3>${readFileSync(`${log_dir}/own.log`, 'utf8')}`);

  rmSync(log_dir, { recursive: true });
  logger.info({}, 'Third');
  t.match(lines, [/Third/]);
  await t.rejects(open({ log_dir }), { name: 'ConfigError', message: /cannot write the log.*tool\.log/ });
});

await t.test('text made safe holds nothing that a terminal obeys', async (t) => {
  t.equal(terminalSafe('réseau 网络\r\u202e\x9b'), 'réseau 网络\\r\\u202e\\u009b');
  const property = fc.property(fc.string({ unit: 'binary-ascii' }), (text) =>
    /^[ -~]*$/.test(terminalSafe(text)),
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
});

await t.test('an error is described once, with its causes', async (t) => {
  const cause = new AggregateError([new Error('refused by ::1'), new Error('refused by 127.0.0.1')]);
  t.equal(
    describeError(new Error('no\ndatabase', { cause })),
    'no\\ndatabase: refused by ::1; refused by 127.0.0.1',
  );
  t.equal(describeError(new Error('failed: twice', { cause: new Error('twice') })), 'failed: twice');
});
