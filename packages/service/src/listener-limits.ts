import type { RequestListener, Server } from 'node:http';
import type { Socket } from 'node:net';

const MOST_CONNECTIONS = 128;
const MOST_UNANSWERED = 8;
const SILENCE_MS = 60_000;

/**
 * Bounds what clients can make a server hold. A connection ends when it stops reading, or sends too many requests
 * ahead of their answers. When there are too many the least recently used ends, so that a probe always gets in.
 */
export function limitConnections(server: Server, onRequest: RequestListener): void {
  /** How many requests of each are unanswered. The least recently used comes first. */
  const connections = new Map<Socket, { unanswered: number }>();
  const drop = (socket: Socket): void => {
    connections.delete(socket);
    socket.destroy();
  };
  server.timeout = SILENCE_MS;
  server.on('connection', (socket) => {
    const [oldest] = connections.keys();
    if (oldest && connections.size >= MOST_CONNECTIONS) drop(oldest);
    connections.set(socket, { unanswered: 0 });
    socket.once('close', () => connections.delete(socket));
  });
  server.on('request', (request, response) => {
    const { socket } = request;
    const state = connections.get(socket);
    if (!state || ++state.unanswered > MOST_UNANSWERED) return drop(socket);
    connections.delete(socket);
    connections.set(socket, state);
    response.once('close', () => state.unanswered--);
    onRequest(request, response);
  });
}
