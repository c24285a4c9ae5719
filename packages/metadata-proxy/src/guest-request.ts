import type { IncomingMessage } from 'node:http';
import { PassThrough, type Readable } from 'node:stream';
import { canonicalAddress, macBehind } from './addresses.js';
import type { Caller } from './instances.js';
import { Refusal } from './refusal.js';

/** Reads the two headers that haproxy adds. A guest's own copy of either gets the request refused. */
export function callerOf(request: IncomingMessage): Caller {
  const networkId = soleValue(request, 'x-ovn-network-id');
  const address = canonicalAddress(soleValue(request, 'x-forwarded-for'));
  if (address === undefined) throw new Refusal(400, 'x-forwarded-for is not an IP address');
  const mac = macBehind(address);
  return mac === undefined ? { networkId, address } : { networkId, address, mac };
}

function soleValue(request: IncomingMessage, header: string): string {
  const [value, ...others] = request.headersDistinct[header] ?? [];
  if (!value || others.length > 0 || value.includes(',')) {
    throw new Refusal(400, `${header} must have exactly one value`);
  }
  return value;
}

/** The path and query, unchanged. The scheme and host of an absolute URL are dropped. */
export function pathOf(request: IncomingMessage): string {
  const path = (request.url ?? '').replace(/^https?:\/\/[^/?#]*\/?/i, '/');
  if (!/^\/[!-~]*$/.test(path)) throw new Refusal(400, 'the path must start with / and be printable ASCII');
  return path;
}

export interface Body {
  content: Readable | Buffer;
  length: number;
}

const MAX_CHUNKS = 256;

/** A body of known length is streamed. A chunked one is gathered first, because Nova needs its length. */
export async function bodyOf(request: IncomingMessage, maxBytes: number): Promise<Body | undefined> {
  const checkLength = (length: number): void => {
    if (length > maxBytes) throw new Refusal(413, `the body may have at most ${maxBytes} bytes`);
  };

  if (request.headers['transfer-encoding'] === undefined) {
    const length = Number(request.headers['content-length'] ?? 0);
    checkLength(length);
    // undici destroys its body when Nova fails, and the guest's connection must survive to be told.
    return length === 0 ? undefined : { content: request.pipe(new PassThrough()), length };
  }

  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    length += chunk.length;
    checkLength(length);
    chunks.push(chunk);
    // A buffer costs hundreds of bytes, even if it holds one.
    if (chunks.length === MAX_CHUNKS) chunks.push(Buffer.concat(chunks.splice(0)));
  }
  return { content: Buffer.concat(chunks), length };
}
