import { RemoteError } from '@ovnkeeper/oslo-messaging';
import { deflateSync } from 'node:zlib';
import { mutate, mutateBytes } from '../mutate.js';
import { inside, isPlainError, type Target } from '../target.js';

const { decodeReply, decodeRequest } = (await import(
  inside('@ovnkeeper/oslo-messaging', 'wire.js')
)) as typeof import('../../../../packages/oslo-messaging/src/wire.js');
const { findMethod } = (await import(
  inside('@ovnkeeper/oslo-messaging', 'dispatch.js')
)) as typeof import('../../../../packages/oslo-messaging/src/dispatch.js');

const MAX_BYTES = 2 ** 20;
const ZLIB_HEADER = 0x78;

const request = {
  method: 'report_state',
  version: '1.2',
  namespace: null,
  args: { agent_state: { host: 'compute1', configurations: { devices: 1 } }, time: '2026-01-01T00:00:00' },
  _context_is_admin: true,
  _msg_id: 'call',
  _reply_q: 'reply_queue',
  _timeout: 10,
  _unique_id: 'unique',
};
const failure = {
  class: 'PortNotFound',
  module: 'neutron_lib.exceptions',
  message: 'gone',
  tb: ['a', 'b'],
  args: ['gone'],
  kwargs: {},
};
const reply = { _msg_id: 'call', ending: true, result: { devices: [1] }, failure: JSON.stringify(failure) };

const envelope = (message: string): object => ({ 'oslo.version': '2.0', 'oslo.message': message });
const wrap = (message: string | Buffer): Buffer => Buffer.from(JSON.stringify(envelope(message.toString())));
const plain = [request, reply].map((message) => wrap(JSON.stringify(message)));

export const rpc: Target = {
  valid: [...plain, ...plain.map((body) => deflateSync(body))],
  generate: (random) =>
    random.pick([
      () => wrap(mutate(random, request)),
      () => wrap(mutate(random, reply)),
      () => wrap(JSON.stringify({ ...reply, failure: mutate(random, failure).toString() })),
      () => mutate(random, envelope(JSON.stringify(request))),
      () => mutateBytes(random, deflateSync(random.pick(plain))),
    ])(),
  parse(content) {
    const headers = content[0] === ZLIB_HEADER ? { compression: 'application/x-gzip' } : {};
    const message = { content, properties: { headers } } as Parameters<typeof decodeReply>[0];
    // What was read is stored or logged as JSON. A request passes for a reply too, since it names its call.
    const answer = decodeReply(message, MAX_BYTES);
    JSON.stringify(answer);
    if (answer.ending) return;
    const call = decodeRequest(message, MAX_BYTES);
    JSON.stringify(call);
    findMethod([{ version: '1.4', methods: { report_state: () => {} } }], call);
  },
  isOwnError: (error) => error instanceof RemoteError || isPlainError(error),
};
