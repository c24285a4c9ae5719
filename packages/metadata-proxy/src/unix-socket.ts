import { once } from 'node:events';
import { chmodSync, renameSync } from 'node:fs';
import { lstat, mkdir, unlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { dirname } from 'node:path';

export interface ListenOptions {
  /** The socket's permissions; connecting takes write permission. `0o644` by default. */
  mode?: number | undefined;
  /** How many connections may wait to be accepted. 4096 by default. */
  backlog?: number | undefined;
}

/** Linux's limit. Node would cut a longer path short without a word. */
const MAX_PATH_BYTES = 107;

export async function listenOnUnixSocket(
  server: Server,
  path: string,
  { mode = 0o644, backlog = 4096 }: ListenOptions,
): Promise<void> {
  await makeRoomFor(path);
  await bind(server, { path, mode }, backlog);
}

export interface SocketFile {
  path: string;
  mode: number;
}

/**
 * Listens on the sockets while `inherit` passes them to another process, and then leaves them to that one.
 * The event loop does not turn meanwhile, so this process accepts no connection.
 */
export async function lendSockets<T>(
  files: readonly SocketFile[],
  backlog: number,
  inherit: (descriptors: number[]) => T,
): Promise<T> {
  for (const { path } of files) await makeRoomFor(path);
  const sockets = files.map((file) => ({ file, server: createServer() }));
  try {
    for (const { file, server } of sockets) await bind(server, file, backlog);
    const heir = inherit(sockets.map(({ server }) => descriptorOf(server)));
    for (const { file, server } of sockets) {
      // Closing a server deletes its file.
      renameSync(file.path, `${file.path}.lent`);
      server.close();
      renameSync(`${file.path}.lent`, file.path);
    }
    return heir;
  } finally {
    for (const { server } of sockets) server.close();
  }
}

/** Node's public way needs an IPC channel, on which one malformed line from the child ends the parent. */
function descriptorOf(server: Server): number {
  return (server as unknown as { _handle: { fd: number } })._handle.fd;
}

async function bind(server: Server, { path, mode }: SocketFile, backlog: number): Promise<void> {
  await once(server.listen({ path, backlog }), 'listening');
  chmodSync(path, mode);
}

async function makeRoomFor(path: string): Promise<void> {
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw new Error(`the socket path ${path} is longer than ${MAX_PATH_BYTES} bytes`);
  }
  await mkdir(dirname(path), { recursive: true, mode: 0o755 });
  await removeStaleSocket(path);
}

async function removeStaleSocket(path: string): Promise<void> {
  const existing = await lstat(path).catch(() => undefined);
  if (!existing) return;
  if (!existing.isSocket()) throw new Error(`${path} exists and is not a socket`);
  if (await isListening(path)) {
    throw new Error(`another process listens on ${path}; stop the other metadata agent first`);
  }
  await unlink(path);
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect({ path });
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    // A listener whose backlog is full is alive all the same.
    return (error as NodeJS.ErrnoException).code === 'EAGAIN';
  } finally {
    socket.destroy();
  }
}
