import { ConfigError } from '@ovnkeeper/oslo-config';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { addressUrl, parseListenAddress } from './listen-address.js';
import { limitConnections } from './listener-limits.js';
import type { Logger } from './logger.js';
import { createExposition, type Exposition, type Metric } from './metrics.js';
import { messageWithCauses, redact } from './text.js';

const MOST_IN_ROUTES = 32;

/** Text is sent as it is, anything else as JSON. */
export interface Reply {
  readonly status: number;
  readonly body: unknown;
  readonly contentType?: string;
}

/** Answers a GET, or gives undefined when the path is not its own. */
export type Route = (url: URL) => Reply | undefined | Promise<Reply | undefined>;

/** By name, why each part is not ready; undefined for a part that is. */
export type Checks = Readonly<Record<string, string | undefined>>;

export interface ListenerOptions {
  /** `[ovnkeeper] listen`. */
  readonly listen: string | undefined;
  readonly logger: Logger;
  readonly checks?: () => Checks | Promise<Checks>;
  readonly metrics?: () => readonly Metric[] | Promise<readonly Metric[]>;
  readonly routes?: readonly Route[];
}

export interface Listener {
  readonly url: string;
  close(): Promise<void>;
}

/** Serves /healthz, /readyz, /metrics and the routes: read-only, with no authentication. Undefined without `listen`. */
export async function startListener(options: ListenerOptions): Promise<Listener | undefined> {
  const { listen, logger } = options;
  if (!listen) return undefined;
  const address = parseListenAddress(listen);
  const [{ createServer }, exposition] = await Promise.all([import('node:http'), createExposition()]);
  const routes = [builtInRoute(options, exposition), limited(options.routes ?? [])];

  const server = createServer({ requestTimeout: 10_000, connectionsCheckingInterval: 2000 });
  limitConnections(server, (request, response) => {
    void answer(request, routes)
      .then(encode)
      .catch((error: unknown) => {
        logger.error({ error, path: request.url }, 'A request to the listener failed');
        return encode({ status: 500, body: { error: 'internal error; see the log' } });
      })
      .then(({ status, contentType, text }) => {
        response.writeHead(status, {
          'content-type': contentType,
          'cache-control': 'no-store',
          allow: 'GET, HEAD',
        });
        response.end(text);
      });
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    throw new ConfigError(`[ovnkeeper] listen cannot be used: ${messageWithCauses(error)}`);
  }
  server.on('error', (error) => logger.error({ error }, 'The listener failed to accept a connection'));

  const url = addressUrl({ host: address.host, port: (server.address() as AddressInfo).port });
  logger.info({ url }, 'Listening, without authentication');
  return {
    url,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function builtInRoute({ checks, metrics }: ListenerOptions, exposition: Exposition): Route {
  let nextPage: Promise<string> | undefined;
  // All scrapes that arrive in one turn of the event loop share a reading.
  const metricsPage = (): Promise<string> =>
    (nextPage ??= nextTurn().then(async () => {
      nextPage = undefined;
      return exposition.render((await metrics?.()) ?? []);
    }));
  return async ({ pathname }) => {
    switch (pathname) {
      case '/healthz':
        return { status: 200, body: { alive: true } };
      case '/readyz':
        return readiness((await checks?.()) ?? {});
      case '/metrics':
        return { status: 200, body: await metricsPage(), contentType: exposition.contentType };
      default:
        return undefined;
    }
  };
}

/** The program's own routes may be slow or costly. A flood of them leaves the health checks answered. */
function limited(routes: readonly Route[]): Route {
  let running = 0;
  return async (url) => {
    if (running >= MOST_IN_ROUTES) return { status: 503, body: { error: 'too many requests at once' } };
    running++;
    try {
      await nextTurn();
      return await firstReply(routes, url);
    } finally {
      running--;
    }
  };
}

async function firstReply(routes: readonly Route[], url: URL): Promise<Reply | undefined> {
  for (const route of routes) {
    const reply = await route(new URL(url));
    if (reply) return reply;
  }
  return undefined;
}

function readiness(checks: Checks): Reply {
  const ready = Object.values(checks).every((reason) => reason === undefined);
  const reasons = Object.entries(checks).map(([name, reason]) => [name, redact(reason ?? 'ok')]);
  return { status: ready ? 200 : 503, body: { ready, checks: Object.fromEntries(reasons) as Checks } };
}

async function answer(request: IncomingMessage, routes: readonly Route[]): Promise<Reply> {
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return { status: 405, body: { error: 'this listener is read-only' } };
  }
  const target = `http://${request.headers.host ?? 'localhost'}${request.url}`;
  if (!URL.canParse(target)) return { status: 400, body: { error: 'bad URL' } };
  return (await firstReply(routes, new URL(target))) ?? { status: 404, body: { error: 'no such path' } };
}

function encode({ status, body, contentType }: Reply): { status: number; contentType: string; text: string } {
  return typeof body === 'string'
    ? { status, contentType: contentType ?? 'text/plain; charset=utf-8', text: body }
    : { status, contentType: 'application/json', text: `${JSON.stringify(body)}\n` };
}
