// What `npm run fuzz` has found.
import { deflateSync } from 'node:zlib';
import type { Message } from 'amqplib';
import t from 'tap';
import { decodeReply, decodeRequest } from '../src/wire.js';

const message = (content: Buffer | string, headers = {}) =>
  ({ content: Buffer.from(content), properties: { headers } }) as Message;

await t.test('a message that cannot be used says why', async (t) => {
  const gzip = { compression: 'application/x-gzip' };
  t.throws(() => decodeRequest(message('xyz', gzip), 100), /compressed message is damaged/);
  t.throws(() => decodeRequest(message(deflateSync(' '.repeat(101)), gzip), 100), /over the limit of 100/);
  const deep = `{"method":"m","args":{"a":${'['.repeat(20_000)}${']'.repeat(20_000)}}}`;
  t.throws(() => decodeRequest(message(deep), 100_000), /nested more than 100 deep/);
});

await t.test('a failure is delivered whatever its traceback holds', async (t) => {
  const failure = JSON.stringify({ class: 'Gone', tb: ['a', { toString: 1 }, 'b'] });
  const reply = decodeReply(message(JSON.stringify({ _msg_id: 'call', failure })), 1000);
  t.strictSame([reply.failure?.type, reply.failure?.traceback], ['Gone', 'ab']);
});
