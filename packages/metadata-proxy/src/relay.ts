import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { createUnzip } from 'node:zlib';
import type { NovaAnswer } from './nova.js';
import { Refusal } from './refusal.js';

/** The statuses that Neutron's agent passes on. */
const RELAYED_STATUSES = new Set([200, 400, 403, 404, 409, 500, 502, 503, 504]);

const HOP_BY_HOP = [
  'connection',
  'keep-alive',
  'proxy-connection',
  'trailer',
  'transfer-encoding',
  'upgrade',
];

/** Streams Nova's answer to the guest. */
export async function relay({ statusCode, headers, body }: NovaAnswer, guest: ServerResponse): Promise<void> {
  if (!RELAYED_STATUSES.has(statusCode)) {
    void body.dump();
    throw new Refusal(502, `the metadata service answered with the unexpected status ${statusCode}`);
  }

  // Guests such as CirrOS cannot decompress, and none was asked whether it can.
  const compressed = /^(gzip|deflate)$/i.test(String(headers['content-encoding']));
  const dropped = compressed ? [...HOP_BY_HOP, 'content-encoding', 'content-length'] : HOP_BY_HOP;
  const kept = Object.entries(headers).filter(([name]) => !dropped.includes(name));
  guest.writeHead(statusCode, { ...Object.fromEntries(kept), connection: 'close' });
  await (compressed ? pipeline(body, createUnzip(), guest) : pipeline(body, guest));
}
