// The journal file: one JSON record a line, each with a checksum, appended and never rewritten.
import { hash, randomUUID } from 'node:crypto';
import { open, readFile, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { syncFolder } from './durable.js';
import { checkHeader, FileFormatError, parseJson } from './file-format.js';
import type { JournalRecord, RecordedUnit } from './schemas.js';

const FORMAT = { format: 'ovnkeeper-journal', version: 1 };
const HEADER = JSON.stringify(FORMAT);
const NEWLINE = 10;

export interface JournalContents {
  /** What was, or may have been, written, oldest first. `origin` tells the database from others. */
  units: (RecordedUnit & { origin?: string | undefined })[];
  /** The file ends in the middle of a record. */
  cutOff: boolean;
}

/** Notes the server's answer to a batch. */
export type Conclude = (outcome: 'committed' | 'refused') => Promise<void>;

export class Journal implements AsyncDisposable {
  readonly #file: FileHandle;

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  /** Creates the file, or adds to a journal that is there. Any other file is refused. */
  static async open(path: string): Promise<Journal> {
    const file = await open(path, 'a+', 0o600);
    try {
      const bytes = await file.readFile();
      if (bytes.length === 0) {
        await file.appendFile(`${HEADER}\n`);
        await syncFolder(dirname(path));
      } else if ((await parse(bytes, path)).cutOff) {
        await file.truncate(bytes.lastIndexOf('\n') + 1);
      } else if (bytes.at(-1) !== NEWLINE) {
        await file.appendFile('\n');
      }
      return new Journal(file);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  static async read(path: string): Promise<JournalContents> {
    return parse(await readFile(path), path);
  }

  /** @internal */
  async record(batch: RecordedUnit[], origin: string | undefined): Promise<Conclude> {
    const id = randomUUID();
    await this.#append({ id, at: new Date().toISOString(), origin, batch });
    // A batch must be on disk before the server sees it. Its outcome can be worked out again.
    await this.#file.datasync();
    return (outcome) => this.#append({ id, outcome });
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** With one write, so that the records of two runs that overlap do not mingle. */
  async #append(record: JournalRecord): Promise<void> {
    const text = JSON.stringify(record);
    const line = Buffer.from(`{"sum":"${checksum(text)}",${text.slice(1)}\n`);
    const { bytesWritten } = await this.#file.write(line);
    if (bytesWritten === line.length) return;
    // A server goes on when there is room again, and a record after a fragment would garble the whole file.
    await this.#file.truncate((await this.#file.stat()).size - bytesWritten);
    throw new Error('the journal could not be written whole: is its disk full?');
  }
}

function checksum(text: string): string {
  return hash('sha256', text).slice(0, 16);
}

async function parse(bytes: Buffer, path: string): Promise<JournalContents> {
  const { isJournalRecord } = await import('./schemas.js');
  const batches = new Map<string, JournalContents['units']>();
  let cutOff = false;
  // Line by line, since a whole journal can be longer than the longest string.
  for (let start = 0, number = 1; number === 1 || start < bytes.length; number++) {
    const end = bytes.indexOf(NEWLINE, start);
    const line = bytes.toString('utf8', start, end < 0 ? undefined : end).trim();
    start = end < 0 ? bytes.length : end + 1;
    if (number === 1) checkHeader(parseJson(line), FORMAT, path);
    if (number === 1 || line === '' || line === HEADER) continue;

    const json = verified(line);
    const record = isJournalRecord(json) ? json : undefined;
    if (!record && end < 0) {
      cutOff = true;
    } else if (!record || ('outcome' in record && !batches.has(record.id))) {
      throw new FileFormatError(`${path}:${number}: the journal is garbled`);
    } else if ('batch' in record) {
      batches.set(
        record.id,
        record.batch.map((unit) => ({ ...unit, origin: record.origin })),
      );
    } else if (record.outcome === 'refused') {
      batches.delete(record.id);
    }
  }
  return { units: [...batches.values()].flat(), cutOff };
}

/** The line's JSON, if its checksum is right. */
function verified(line: string): unknown {
  const [head, sum] = /^\{"sum":"(\w+)",/.exec(line) ?? [];
  const text = `{${line.slice(head?.length)}`;
  return sum === checksum(text) ? parseJson(text) : undefined;
}
