import { once } from 'node:events';
import { chmod, lstat, mkdir, unlink } from 'node:fs/promises';
import { connect, type Server } from 'node:net';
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
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw new Error(`the socket path ${path} is longer than ${MAX_PATH_BYTES} bytes`);
  }
  await mkdir(dirname(path), { recursive: true, mode: 0o755 });
  await removeStaleSocket(path);
  await once(server.listen({ path, backlog }), 'listening');
  await chmod(path, mode);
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
