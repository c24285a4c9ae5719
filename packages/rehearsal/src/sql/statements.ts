// Cuts a dump into statements, as the mysql client would, but obeys none of that client's commands.

export interface Statement {
  /** From `statementsIn`, one character for each byte: only a statement can name the encoding. */
  readonly text: string;
  readonly line: number;
}

/** The private server's max_allowed_packet. */
const LONGEST_STATEMENT = 256 << 20;

/** Blanks and comments. The first line of MariaDB's dumps is a comment for a version that will never exist. */
const BLANK = /\s+|(?:--(?=\s)|#)[^\n]*\n|\/\*(?:M?!999999|(?!M?!))[^]*?\*\//y;
const OPEN_COMMENT = /\/\*(?!M?!)/y;
const DELIMITER = /delimiter[ \t]+(\S+)[^\n]*\n/iy;
const CLIENT_COMMAND = /\\.|(?:source|system|tee|pager|connect|edit)\s/iy;
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;

export async function* statementsIn(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): AsyncGenerator<Statement> {
  let [text, line, delimiter] = ['', 1, ';'];

  /** Takes the statements that are whole. */
  function* take(): Generator<Statement> {
    let at = line === 1 && BYTE_ORDER_MARK.test(text) ? 3 : 0;
    const advance = (to: number): void => {
      line += newlinesIn(text.slice(at, to));
      at = to;
    };
    while (at < text.length) {
      const skipped = matchAt(BLANK, text, at) ?? matchAt(DELIMITER, text, at);
      if (skipped) {
        delimiter = skipped[1] ?? delimiter;
        advance(at + skipped[0].length);
        continue;
      }
      if (matchAt(CLIENT_COMMAND, text, at))
        throw new Error(`line ${line} is a command of the mysql client, which no dump holds`);
      const end = endOfStatement(text, at, delimiter);
      if (end < 0) break;
      if (end > at) yield { text: text.slice(at, end), line };
      advance(end + delimiter.length);
    }
    text = text.slice(at);
  }

  // Only whole lines are looked at, so that no token is cut in two.
  let unread = '';
  for await (const chunk of chunks) {
    const linesEnd = chunk.lastIndexOf('\n') + 1;
    if (linesEnd > 0) {
      text += unread + chunk.toString('latin1', 0, linesEnd);
      unread = '';
      yield* take();
    }
    unread += chunk.toString('latin1', linesEnd);
    if (text.length + unread.length > LONGEST_STATEMENT)
      throw new Error(`the statement at line ${line} is longer than 256 MB`);
  }
  text += `${unread}\n`;
  yield* take();
  if (text !== '') throw new Error(`it is cut off, or no SQL dump: the statement at line ${line} has no end`);
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function newlinesIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** Where the next delimiter is that no quote or comment hides, or -1. */
function endOfStatement(text: string, start: number, delimiter: string): number {
  const first = delimiter[0];
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === first && text.startsWith(delimiter, at)) return at;
    if (char === "'" || char === '"' || char === '`') {
      for (at++; at < text.length && text[at] !== char; at++) if (text[at] === '\\' && char !== '`') at++;
    } else if (char === '-' || char === '#' || char === '/') {
      const comment = matchAt(BLANK, text, at);
      if (comment) at += comment[0].length - 1;
      else if (matchAt(OPEN_COMMENT, text, at)) return -1;
    }
  }
  return -1;
}
