import { randomUUID } from 'node:crypto';
import { inflateSync } from 'node:zlib';
import type { Message } from 'amqplib';
import { RemoteError } from './errors.js';

export type Fields = Record<string, unknown>;

export interface Request {
  method: string;
  args: Fields;
  version: string;
  namespace: string | undefined;
  context: Fields;
}

export interface ReturnAddress {
  queue: string;
  callId: string;
}

export interface IncomingRequest extends Request {
  uniqueId: string | undefined;
  /** Absent for a cast. */
  replyTo: ReturnAddress | undefined;
  /** Set when the caller gives up after this long without a sign of life. */
  monitorSeconds: number | undefined;
}

/** A reply that is not the `ending` one only says that the method is still running. */
export interface Reply {
  callId: string;
  ending: boolean;
  result?: unknown;
  failure?: RemoteError | undefined;
}

const CONTEXT_PREFIX = '_context_';
const LONGEST_QUEUE_NAME = 255;
/** JSON.parse takes any depth, but whoever prints the value again runs out of stack. */
const DEEPEST = 100;

export function newId(): string {
  return randomUUID().replaceAll('-', '');
}

export function encodeRequest({ context, ...request }: Request, replyTo?: ReturnAddress): Buffer {
  const contextFields = Object.entries(context).map(([name, value]) => [CONTEXT_PREFIX + name, value]);
  return wrap({
    ...request,
    ...(Object.fromEntries(contextFields) as Fields),
    ...(replyTo && { _msg_id: replyTo.callId, _reply_q: replyTo.queue, _timeout: null }),
  });
}

export function encodeReply({ callId, ending, result, failure }: Reply): Buffer {
  return wrap({
    _msg_id: callId,
    ending,
    result: result ?? null,
    failure: failure ? encodeFailure(failure) : null,
  });
}

export function decodeRequest(message: Message, maxBytes: number): IncomingRequest {
  const fields = unwrap(message, maxBytes);
  const { method, _msg_id: callId, _reply_q: queue, _timeout: monitorSeconds } = fields;
  const args = fields.args ?? {};
  const version = fields.version ?? '1.0';
  if (typeof method !== 'string') throw new Error('the message names no method');
  if (typeof version !== 'string') throw new Error('the version is not text');
  if (!isFields(args)) throw new Error('the arguments are not an object');

  const isCall = typeof callId === 'string' && typeof queue === 'string';
  if (isCall && Buffer.byteLength(queue) > LONGEST_QUEUE_NAME) throw new Error('the reply queue is misnamed');
  const context = Object.keys(fields)
    .filter((name) => name.startsWith(CONTEXT_PREFIX))
    .map((name) => [name.slice(CONTEXT_PREFIX.length), fields[name]]);
  return {
    method,
    args,
    version,
    namespace: textOf(fields.namespace),
    context: Object.fromEntries(context) as Fields,
    uniqueId: textOf(fields._unique_id),
    replyTo: isCall ? { queue, callId } : undefined,
    monitorSeconds: typeof monitorSeconds === 'number' ? monitorSeconds : undefined,
  };
}

export function decodeReply(message: Message, maxBytes: number): Reply {
  const { _msg_id: callId, ending, result, failure } = unwrap(message, maxBytes);
  if (typeof callId !== 'string') throw new Error('the reply names no call');
  return {
    callId,
    ending: ending === true,
    result,
    failure: typeof failure === 'string' ? decodeFailure(failure) : undefined,
  };
}

function wrap(fields: Fields): Buffer {
  const message = JSON.stringify({ ...fields, _unique_id: newId() });
  return Buffer.from(JSON.stringify({ 'oslo.version': '2.0', 'oslo.message': message }));
}

function unwrap({ content, properties }: Message, maxBytes: number): Fields {
  if (content.length > maxBytes) throw new Error(`${content.length} bytes are over the limit of ${maxBytes}`);
  const compression: unknown = properties.headers?.compression;
  // kombu calls zlib's format gzip.
  if (compression && compression !== 'application/x-gzip') throw new Error('only gzip compression is read');
  const body = compression ? inflate(content, maxBytes) : content;

  const envelope = parseFields(body.toString());
  const { 'oslo.version': version, 'oslo.message': inner } = envelope;
  if (version === undefined && inner === undefined) return envelope;
  if (version !== '2.0' || typeof inner !== 'string') throw new Error('the envelope is not of version 2.0');
  return parseFields(inner);
}

function inflate(content: Buffer, maxBytes: number): Buffer {
  try {
    return inflateSync(content, { maxOutputLength: maxBytes });
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw new Error(`the compressed message is ${tooLarge ? `over the limit of ${maxBytes}` : 'damaged'}`);
  }
}

function encodeFailure({ type, module, message, traceback, args, kwargs }: RemoteError): string {
  return JSON.stringify({ class: type, module, message, tb: traceback ? [traceback] : [], args, kwargs });
}

function decodeFailure(text: string): RemoteError {
  const { class: type, module, message, tb, args, kwargs } = parseFields(text);
  return new RemoteError(textOf(message) ?? '', {
    type: textOf(type) ?? 'Exception',
    module: textOf(module) ?? 'builtins',
    args: Array.isArray(args) ? args : [],
    kwargs: isFields(kwargs) ? kwargs : {},
    traceback: Array.isArray(tb) ? tb.map(textOf).join('') : '',
  });
}

function parseFields(text: string): Fields {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // The parser's own error quotes the text, which may hold a token.
    throw new Error('the message is not JSON');
  }
  if (!isFields(value)) throw new Error('the message is not a JSON object');
  if (isDeeperThan(DEEPEST, value)) throw new Error(`the message is nested more than ${DEEPEST} deep`);
  return value;
}

function isDeeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((member) => isDeeperThan(depth - 1, member));
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}
