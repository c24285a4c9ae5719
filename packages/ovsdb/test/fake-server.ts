import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import type { Sandbox } from '@ovnkeeper/testbed';
import { Framer } from '../src/wire/framer.js';
import { TABLES } from './support.js';

export interface Request {
  id: unknown;
  method: string;
  params: unknown[];
}

export const uuid = (n: number) => `00000000-0000-4000-8000-${String(n).padStart(12, '0')}`;

/** One client, as the fake server sees it. */
export class Peer {
  readonly socket: Socket;
  readonly requests: Request[] = [];
  closed = false;

  constructor(socket: Socket) {
    this.socket = socket;
    socket.on('error', () => {}).on('close', () => (this.closed = true));
  }

  send(...messages: object[]) {
    this.socket.write(messages.map((message) => JSON.stringify(message)).join(''));
  }

  reply({ id }: Request, result: unknown) {
    this.send({ id, result, error: null });
  }

  /** The id under which this database is monitored. */
  monitorId(database = 'Test') {
    return this.requests.findLast(
      ({ method, params }) => method.startsWith('monitor') && params[0] === database,
    )?.params[1];
  }
}

type Handlers = Record<string, (request: Request, peer: Peer) => void>;

/** A scripted server, for what ovsdb-server cannot be made to do. A method with no handler is unknown. */
export async function fakeServer(sandbox: Sandbox, handlers: Handlers) {
  const peers: Peer[] = [];
  const all: Handlers = {
    get_schema: (request, peer) => peer.reply(request, { name: 'Test', version: '1.0.0', tables: TABLES }),
    ...handlers,
  };
  const server = createServer((socket) => {
    const peer = new Peer(socket);
    peers.push(peer);
    const message = (json: object) => {
      const request = json as Request;
      peer.requests.push(request);
      if (request.method === undefined) return;
      const handler = all[request.params[0] === '_Server' ? 'status' : request.method];
      if (handler) handler(request, peer);
      else peer.send({ id: request.id, result: null, error: 'unknown method' });
    };
    const framer = new Framer({ row: () => {}, message }, Infinity);
    socket.on('data', (chunk) => framer.push(chunk));
  });
  const path = sandbox.freshPath('fake');
  await once(server.listen(path), 'listening');
  sandbox.defer(() => {
    server.close();
    for (const { socket } of peers) socket.destroy();
  });
  return { remote: `unix:${path}`, peers };
}

/** The tables of an update in which these rows of Parent are new. */
export function parents(kind: 'initial' | 'insert' | 'new', ...numbers: number[]) {
  return { Parent: Object.fromEntries(numbers.map((n) => [uuid(n), { [kind]: { name: `p${n}` } }])) };
}

export function memberStatus(values: object) {
  const status = {
    name: 'Test',
    model: 'clustered',
    connected: true,
    leader: true,
    cid: ['uuid', uuid(9)],
    index: 5,
  };
  return { Database: { [uuid(1)]: { new: { ...status, ...values } } } };
}
