// The journal file: one JSON record a line, each with a checksum, appended and never rewritten.
import { createHash } from 'node:crypto';
import { open, readFile, type FileHandle } from 'node:fs/promises';
import * as v from 'valibot';
import { checkHeader, FileFormatError, jsonSchema, parseJson } from './file-format.js';

const FORMAT = { format: 'ovnkeeper-journal', version: 1 };

const rowId = { table: v.string(), uuid: v.string() };
const rowImage = v.custom<Record<string, v.InferOutput<typeof jsonSchema>>>(
  (row) => typeof row === 'object' && !!row,
);
const editSchema = v.variant('op', [
  v.object({ op: v.literal('insert'), ...rowId, row: rowImage }),
  v.object({
    op: v.literal('delete'),
    ...rowId,
    row: rowImage,
    holders: v.array(v.object({ ...rowId, column: v.string() })),
    key: v.optional(v.string()),
    twins: v.optional(v.array(v.string())),
  }),
  v.object({
    op: v.literal('set'),
    ...rowId,
    column: v.string(),
    key: v.optional(v.string()),
    from: jsonSchema,
    to: jsonSchema,
  }),
  v.object({ op: v.picklist(['link', 'unlink']), ...rowId, column: v.string(), member: v.string() }),
]);
const unitSchema = v.object({ unit: v.string(), edits: v.array(editSchema) });
const recordSchema = v.union([
  v.object({ batch: v.array(unitSchema) }),
  v.object({ outcome: v.picklist(['committed', 'refused']) }),
]);

export type RecordedEdit = v.InferOutput<typeof editSchema>;
export type RecordedUnit = v.InferOutput<typeof unitSchema>;
type JournalRecord = v.InferOutput<typeof recordSchema>;

export interface JournalContents {
  /** What was, or may have been, written, oldest first. */
  units: RecordedUnit[];
  /** The file ends in the middle of a record. */
  cutOff: boolean;
}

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
        await file.appendFile(`${JSON.stringify(FORMAT)}\n`);
      } else if (parse(bytes, path).cutOff) {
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
  async append(record: JournalRecord): Promise<void> {
    const text = JSON.stringify(record);
    await this.#file.appendFile(`{"sum":"${checksum(text)}",${text.slice(1)}\n`);
    // A batch must be on disk before the server sees it. Its outcome can be worked out again.
    if ('batch' in record) await this.#file.datasync();
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

const NEWLINE = 10;

function checksum(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

function parse(bytes: Buffer, path: string): JournalContents {
  const batches: RecordedUnit[][] = [];
  let cutOff = false;
  let awaitsOutcome = false;
  // Line by line, since a whole journal can be longer than the longest string.
  for (let start = 0, number = 1; number === 1 || start < bytes.length; number++) {
    const end = bytes.indexOf(NEWLINE, start);
    const line = bytes.toString('utf8', start, end < 0 ? undefined : end).trim();
    start = end < 0 ? bytes.length : end + 1;
    if (number === 1) checkHeader(parseJson(line), FORMAT, path);
    if (number === 1 || line === '') continue;

    const record = parseRecord(line);
    if (!record && end < 0) cutOff = true;
    else if (!record || ('outcome' in record && !awaitsOutcome)) {
      throw new FileFormatError(`${path}:${number}: the journal is garbled`);
    } else if ('batch' in record) batches.push(record.batch);
    else if (record.outcome === 'refused') batches.pop();
    awaitsOutcome = record !== undefined && 'batch' in record;
  }
  return { units: batches.flat(), cutOff };
}

function parseRecord(line: string): JournalRecord | undefined {
  const [head, sum] = /^\{"sum":"(\w+)",/.exec(line) ?? [];
  const text = `{${line.slice(head?.length)}`;
  const json = sum === checksum(text) ? parseJson(text) : undefined;
  return v.is(recordSchema, json) ? json : undefined;
}
