import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { pipeline, type Writable } from 'node:stream';
import { createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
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

/**
 * Sends a request and streams the answer to the guest. If the guest leaves, the request is aborted.
 * It uses undici's callbacks, because a stream and an AbortSignal for each request cost far more.
 */
export function relay(
  nova: Dispatcher,
  request: Dispatcher.DispatchOptions,
  guest: ServerResponse,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let compressed = false;
    // Opened by the first chunk, because zlib takes an empty body for a broken one.
    let body: Writable | undefined;
    nova.dispatch(request, {
      onRequestStart(controller) {
        const abandon = (): void => {
          if (!guest.writableFinished) controller.abort(new Error('the guest has left'));
        };
        if (guest.destroyed) abandon();
        else guest.once('close', abandon);
      },
      onResponseStart(controller, status, headers) {
        if (status < 200) return;
        if (!RELAYED_STATUSES.has(status)) {
          return controller.abort(
            new Refusal(502, `the metadata service gave the unexpected status ${status}`),
          );
        }
        // Guests such as CirrOS cannot decompress, and none was asked whether it can.
        compressed = /^(gzip|deflate)$/i.test(String(headers['content-encoding']));
        guest.writeHead(status, headersForGuest(headers, compressed));
      },
      onResponseData(controller, chunk) {
        body ??= (compressed ? unzipInto(guest) : guest).on('drain', () => controller.resume());
        if (!body.write(chunk)) controller.pause();
      },
      onResponseEnd() {
        (body ?? guest).end();
        resolve();
      },
      onResponseError: (_controller, error) => reject(error),
    });
  });
}

function headersForGuest(headers: IncomingHttpHeaders, compressed: boolean): OutgoingHttpHeaders {
  const dropped = compressed ? [...HOP_BY_HOP, 'content-encoding', 'content-length'] : HOP_BY_HOP;
  const kept = Object.entries(headers).filter(([name]) => !dropped.includes(name));
  return { ...Object.fromEntries(kept), connection: 'close' };
}

function unzipInto(guest: ServerResponse): Writable {
  const unzip = createUnzip();
  // A failure destroys the guest's connection, which is all that can be said by then.
  pipeline(unzip, guest, () => {});
  return unzip;
}
