// A dump is input, not a program. Of all that it says, only the tables and rows of Neutron's database are taken.
import { TextDecoder } from 'node:util';
import { readFileOrGzip } from '@ovnkeeper/private-servers';
import { statementsIn, type Statement } from './statements.js';

const NAME = '`?([^`\\s(]+)`?';
const USE = new RegExp(`^use\\s+${NAME}`, 'i');
const NEW_TABLE = new RegExp(
  `^create\\s+(?:or\\s+replace\\s+)?table\\s+(?:if\\s+not\\s+exists\\s+)?${NAME}`,
  'i',
);
const CHARACTER_SET = /^(?:\/\*!\d+\s+)?set\s+names\s+'?(\w+)/i;
const CONTENT = /^(?:insert|replace|(?:create(?:\s+or\s+replace)?|drop|alter)\s+table)\b/i;
/** Sessions, locks, replication, accounts, views, triggers and routines. Dumps put most of it in versioned comments. */
const OTHER =
  /^(?:\/\*|(?:set|lock|unlock|start|stop|begin|commit|flush|change|create|drop|alter|grant|install|analyze|select|do|truncate|prepare|execute|deallocate)\b)/i;

/** Every Neutron with ML2 has it, and no other service does. */
const TELLING_TABLE = 'ml2_port_bindings';

export interface Dump {
  /** What makes and fills Neutron's tables, in order, decoded. */
  statements(): AsyncIterable<Statement>;
}

/** Reads the file through once, so that a bad one is refused before any server starts. */
export async function openDump(file: string, signal: AbortSignal | undefined): Promise<Dump> {
  const neutrons = new Set<string>();
  let unfinished = false;
  for await (const { text, line, database } of withDatabases(file)) {
    signal?.throwIfAborted();
    if (NEW_TABLE.exec(text)?.[1] === TELLING_TABLE) neutrons.add(database);
    if (CONTENT.test(text)) continue;
    if (!OTHER.test(text)) throw new Error(`line ${line} is no statement that an SQL dump holds`);
    // A dump notes the session's mode first, and puts it back last.
    if (/@OLD_SQL_MODE\s*=/i.test(text)) unfinished = true;
    else if (/=\s*@OLD_SQL_MODE/i.test(text)) unfinished = false;
  }
  if (unfinished) throw new Error('it is cut off: the closing lines of the dump are missing');
  if (neutrons.size === 0) throw new Error("it does not make Neutron's tables");
  if (neutrons.size > 1 && !neutrons.has('neutron'))
    throw new Error(`it holds several databases of Neutron (${[...neutrons].join(', ')}); dump only one`);
  const [wanted] = neutrons.size > 1 ? ['neutron'] : neutrons;

  return {
    async *statements() {
      let decoder = new TextDecoder();
      for await (const { text, line, database } of withDatabases(file)) {
        const [, characterSet] = CHARACTER_SET.exec(text) ?? [];
        if (characterSet) decoder = decoderFor(characterSet);
        else if (database === wanted && CONTENT.test(text))
          yield { text: decoder.decode(Buffer.from(text, 'latin1')), line };
      }
    },
  };
}

/** It garbles blobs, which no table that we read has. */
function decoderFor(characterSet: string): TextDecoder {
  if (/^(utf8|binary|ascii)/i.test(characterSet)) return new TextDecoder();
  if (characterSet.toLowerCase() === 'latin1') return new TextDecoder('windows-1252');
  throw new Error(`its character set is ${characterSet}; dump with --default-character-set=utf8mb4`);
}

async function* withDatabases(file: string): AsyncGenerator<Statement & { database: string }> {
  let database = '';
  for await (const statement of statementsIn(await readFileOrGzip(file))) {
    const [, used] = USE.exec(statement.text) ?? [];
    if (used === undefined) yield { ...statement, database };
    else database = used;
  }
}

/** A table as any server can make it: with no engine, place or encryption of its own, and in a collation that it has. */
export function portable(statement: string, collations: ReadonlySet<string>): string {
  if (!NEW_TABLE.test(statement)) return statement;
  const known = statement.replace(
    /\b(COLLATE[= ])(([a-z0-9]+)_\w+)/gi,
    (whole, keyword: string, name: string, charset: string) =>
      collations.has(name) ? whole : `${keyword}${charset}_${/_(bin|cs)$/.test(name) ? 'bin' : 'general_ci'}`,
  );
  const optionsAt = known.indexOf('\n)') + 2;
  if (optionsAt < 2) return known;
  const kept = known.slice(optionsAt).match(/\b(?:AUTO_INCREMENT|CHARSET|COLLATE)=\w+/gi) ?? [];
  return [known.slice(0, optionsAt), ...kept].join(' ');
}
