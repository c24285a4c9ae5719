import { excerpt, isUuid, parseExactly, UNSAFE_DIGITS, type JsonObject } from './json.js';

export interface FrameHandler {
  /** A row of the message that is arriving. `monitorId` is undefined when that message is a reply. */
  row(monitorId: number | undefined, table: string, uuid: string, update: unknown): void;
  /** A complete message, without the rows that were already handed over. */
  message(message: JsonObject): void;
}

const MAX_DEPTH = 32;
const MIN_CAPACITY = 128 * 1024;
const UUID_LENGTH = 36;

const QUOTE = 0x22;
const COMMA = 0x2c;
const DASH = 0x2d;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const WHITESPACE = [0x20, 0x09, 0x0a, 0x0d];

const TABLE_OPENING = /"(\w+)"\s*:\s*\{\s*$/;
const MONITOR_ID = /"params"\s*:\s*\[\s*(\d+)/;

/**
 * Splits a byte stream into JSON-RPC messages, which arrive back to back with no delimiter.
 *
 * A download is one message and may be larger than any string can be. So each `"<uuid>": {...}` member
 * is cut out and parsed as soon as it is complete, and only the envelope around the rows is kept. No
 * other key in the protocol looks like a UUID. `push` throws on anything that is not well-formed.
 */
export class Framer {
  readonly #handler: FrameHandler;
  readonly #maxValueBytes: number;

  #bytes = Buffer.allocUnsafe(0);
  /** Offsets into the bytes: the first that is still needed, the next to scan, and the end of the data. */
  #start = 0;
  #next = 0;
  #end = 0;
  /** The offset just after the latest opening quote. */
  #stringStart = 0;
  #inString = false;
  #depth = 0;
  /** Digits outside strings in the present row or message. With few, the quick parser is exact. */
  #digits = 0;

  #envelope = '';
  #monitorId: number | undefined;
  #table = '';
  #tableOpening: string | undefined;
  #uuid = '';
  /** The depth at which the present row ends, or 0 outside a row. */
  #rowDepth = 0;

  constructor(handler: FrameHandler, maxValueBytes: number) {
    this.#handler = handler;
    this.#maxValueBytes = maxValueBytes;
  }

  push(chunk: Buffer): void {
    this.#append(chunk);
    while (this.#next < this.#end) {
      if (this.#depth === 0) this.#openMessage();
      else if (this.#scan()) this.#handleBoundary();
    }
    this.#checkSize(this.#end);
  }

  /** The hot loop. Returns true just after the end of a row or message, or after a row's key. */
  #scan(): boolean {
    const bytes = this.#bytes;
    const end = this.#end;
    const floor = this.#rowDepth;
    let at = this.#next;
    let depth = this.#depth;
    let inString = this.#inString;
    let found = false;

    while (at < end && !found) {
      let byte = bytes[at++]!;
      if (inString) {
        while (byte !== QUOTE && byte !== BACKSLASH && at < end) byte = bytes[at++]!;
        if (byte === QUOTE) inString = false;
        else if (byte === BACKSLASH) at++;
      } else if (byte === QUOTE) {
        inString = true;
        this.#stringStart = at;
      } else if (byte === OPEN_BRACKET || byte === OPEN_BRACE) {
        if (++depth > MAX_DEPTH) throw new Error(`a value is nested more than ${MAX_DEPTH} deep`);
      } else if (byte === CLOSE_BRACKET || byte === CLOSE_BRACE) {
        found = --depth <= floor;
      } else if (byte === COLON) {
        found = floor === 0 && this.#keyIsUuid(at);
      } else if (byte >= ZERO && byte <= NINE) {
        this.#digits++;
      }
    }
    this.#next = at;
    this.#depth = depth;
    this.#inString = inString;
    return found;
  }

  #keyIsUuid(keyEnd: number): boolean {
    const start = this.#stringStart;
    if (start + UUID_LENGTH >= keyEnd || this.#bytes[start + 8] !== DASH) return false;
    let quote = keyEnd - 2;
    while (WHITESPACE.includes(this.#bytes[quote]!)) quote--;
    return quote === start + UUID_LENGTH && this.#bytes[quote] === QUOTE;
  }

  #handleBoundary(): void {
    this.#checkSize(this.#next);
    if (this.#rowDepth > 0) this.#closeRow();
    else if (this.#depth === 0) this.#closeMessage();
    else this.#openRow();
  }

  #openMessage(): void {
    const byte = this.#bytes[this.#next]!;
    if (byte !== OPEN_BRACE && !WHITESPACE.includes(byte)) {
      const text = this.#bytes.toString('latin1', this.#next, Math.min(this.#next + 20, this.#end));
      throw new Error(`expected a JSON-RPC message but got ${excerpt(text)}`);
    }
    this.#start = this.#next++;
    if (byte === OPEN_BRACE) this.#depth = 1;
  }

  #closeMessage(): void {
    const text = this.#envelope + this.#take();
    this.#envelope = '';
    // Rows reset the count of digits, but a message that has rows has no large number of its own.
    this.#handler.message(this.#parse(text) as JsonObject);
  }

  #openRow(): void {
    const keyStart = this.#stringStart - 1;
    const afterComma = keyStart === this.#start + 1 && this.#bytes[this.#start] === COMMA;
    if (!afterComma) this.#keepInEnvelope(this.#bytes.toString('utf8', this.#start, keyStart));
    this.#uuid = this.#bytes.toString('latin1', this.#stringStart, this.#stringStart + UUID_LENGTH);
    if (!isUuid(this.#uuid)) throw new Error(`${excerpt(this.#uuid)} is not the UUID of a row`);
    this.#rowDepth = this.#depth;
    this.#start = this.#next;
    this.#digits = 0;
  }

  /** Takes what lies before a row: a comma after the previous one, or else the opening of a table. */
  #keepInEnvelope(text: string): void {
    // Updates come in runs for one table. Keeping its name also spares every later lookup a new hash.
    if (!(this.#tableOpening && text.endsWith(this.#tableOpening))) {
      if (text.trim() === ',') return;
      const [opening, table] = TABLE_OPENING.exec(text) ?? [];
      if (table === undefined) throw new Error('a row is not inside a table');
      this.#tableOpening = opening;
      this.#table = table;
    }
    if (this.#envelope === '') {
      const id = MONITOR_ID.exec(text)?.[1];
      this.#monitorId = id === undefined ? undefined : Number(id);
    }
    this.#envelope += text;
  }

  #closeRow(): void {
    this.#rowDepth = 0;
    this.#handler.row(this.#monitorId, this.#table, this.#uuid, this.#parse(this.#take()));
  }

  #take(): string {
    const text = this.#bytes.toString('utf8', this.#start, this.#next);
    this.#start = this.#next;
    return text;
  }

  #parse(text: string): unknown {
    const mayRound = this.#digits >= UNSAFE_DIGITS;
    this.#digits = 0;
    return mayRound ? parseExactly(text) : JSON.parse(text);
  }

  #checkSize(upTo: number): void {
    if (upTo - this.#start + this.#envelope.length > this.#maxValueBytes) {
      throw new Error(`a row or message is larger than the limit of ${this.#maxValueBytes} bytes`);
    }
  }

  #append(chunk: Buffer): void {
    if (this.#end + chunk.length > this.#bytes.length) {
      const needed = this.#end - this.#start + chunk.length;
      const wanted = Math.max(MIN_CAPACITY, needed * 2);
      const fits = this.#bytes.length >= needed * 1.5 && this.#bytes.length <= wanted * 4;
      this.#moveTo(fits ? this.#bytes : Buffer.allocUnsafe(wanted));
    }
    this.#end += chunk.copy(this.#bytes, this.#end);
  }

  #moveTo(bytes: Buffer<ArrayBuffer>): void {
    const shift = this.#start;
    this.#bytes.copy(bytes, 0, shift, this.#end);
    this.#bytes = bytes;
    this.#start = 0;
    this.#next -= shift;
    this.#end -= shift;
    this.#stringStart -= shift;
  }
}
