import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';

const CHUNK_BYTES = 1 << 20;
/** By their first bytes, in hex. */
const OTHER_PACKERS = { '425a68': 'bzip2', fd377a585a: 'xz', '28b52ffd': 'zstd', '504b0304': 'zip' };

/** A file's bytes, unpacked if they are gzipped, whatever its name. */
export async function readFileOrGzip(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(8), 0, 8, 0).finally(() => file.close());
  const start = buffer.toString('hex');
  const [, packer] = Object.entries(OTHER_PACKERS).find(([magic]) => start.startsWith(magic)) ?? [];
  if (packer) throw new Error(`it is packed with ${packer}; unpack it first`);
  const bytes = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  // A failure of either stream reaches whoever reads the last.
  return start.startsWith('1f8b')
    ? pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
    : bytes;
}
