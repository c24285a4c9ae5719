import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { Writable } from 'node:stream';

/** @internal */
export interface StandardOutput {
  /** Its errors never end the process, so no work stops halfway. */
  readonly stream: NodeJS.WriteStream;
  /** Rejects unless all was written, or the reader left early as `head` does. */
  finish(): Promise<void>;
}

/**
 * Wraps `process.stdout` or `process.stderr`.
 *
 * @internal
 */
export function standardOutput(given: NodeJS.WriteStream & { fd: number }): StandardOutput {
  const { fd } = given;
  const stream = (given as Writable) instanceof Socket ? given : fileStream(fd);
  let failure: NodeJS.ErrnoException | undefined;
  stream.on('error', (error: Error) => (failure ??= error));
  return {
    stream,
    async finish() {
      const last = await new Promise<Error | null | undefined>((resolve) => stream.write('', resolve));
      const cause: NodeJS.ErrnoException | null | undefined = failure ?? stream.errored ?? last;
      if (cause && cause.code !== 'EPIPE') throw new Error('cannot write the output', { cause });
    },
  };
}

/** Node's own stream for a file takes a partial write, as on a disk that fills up, for a whole one. */
function fileStream(fd: number): NodeJS.WriteStream {
  return new Writable({
    write(chunk: Buffer, _encoding, done) {
      try {
        writeFileSync(fd, chunk);
      } catch (error) {
        return done(error as Error);
      }
      done();
    },
  }) as NodeJS.WriteStream;
}
