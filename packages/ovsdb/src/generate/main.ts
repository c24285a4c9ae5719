import { readFile, writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { connect } from '../client.js';
import { messageOf } from '../errors.js';
import { parseSchema, type DatabaseSchema } from '../schema.js';
import { renderTypes } from './render.js';

const USAGE = `usage: ovsdb-types [OPTIONS] SCHEMA_FILE
       ovsdb-types [OPTIONS] REMOTE DATABASE

Writes TypeScript types for an OVSDB schema.

  -o, --output FILE       write here instead of to standard output
      --name NAME         the exported constant (default: the database's name in lower case)
      --oldest FILE       an earlier schema; columns that it lacks become optional properties
      --import-from NAME  the module that provides the client (default: @ovnkeeper/ovsdb)
  -p, --private-key FILE  with -c and -C, for an ssl: remote
  -c, --certificate FILE
  -C, --ca-cert FILE
  -h, --help`;

const OPTIONS = {
  output: { type: 'string', short: 'o' },
  name: { type: 'string' },
  oldest: { type: 'string' },
  'import-from': { type: 'string', default: '@ovnkeeper/ovsdb' },
  'private-key': { type: 'string', short: 'p' },
  certificate: { type: 'string', short: 'c' },
  'ca-cert': { type: 'string', short: 'C' },
  help: { type: 'boolean', short: 'h' },
} as const;

const RESERVED =
  `arguments await break case catch class const continue debugger default delete do else enum eval
  export extends false finally for function if implements import in instanceof interface let new null ovsdb
  package private protected public return static super switch this throw true try typeof var void while with
  yield`.split(/\s+/);

class UsageError extends Error {}

type Arguments = ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>>;

function readArguments(): Arguments {
  try {
    return parseArgs({ options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

async function readSchema(file: string): Promise<DatabaseSchema> {
  try {
    return parseSchema(JSON.parse((await readFile(file, 'utf8')).replace(/^\uFEFF/, '')));
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
}

async function fetchSchema(
  remotes: string,
  name: string,
  flags: Arguments['values'],
): Promise<DatabaseSchema> {
  const { 'private-key': keyFile, certificate: certFile, 'ca-cert': caFile } = flags;
  const tls = keyFile && certFile && caFile ? { keyFile, certFile, caFile } : undefined;
  const client = await connect({ name }, { remotes, tls, leaderOnly: false });
  await client.close();
  return client.schema;
}

function checkName(name: string): string {
  if (/^[A-Za-z_]\w*$/.test(name) && !RESERVED.includes(name)) return name;
  throw new UsageError(`${JSON.stringify(name)} cannot be the name of a constant: choose one with --name`);
}

async function main(): Promise<void> {
  const { values: flags, positionals } = readArguments();
  if (flags.help) return console.log(USAGE);
  const [source, database, ...extra] = positionals;
  if (
    source === undefined ||
    extra.length > 0 ||
    /^(tcp|ssl|unix):/.test(source) !== (database !== undefined)
  ) {
    throw new UsageError('give a schema file, or a remote and a database name');
  }

  const schema =
    database === undefined ? await readSchema(source) : await fetchSchema(source, database, flags);
  const oldest = flags.oldest === undefined ? undefined : await readSchema(flags.oldest);
  if (oldest && oldest.name !== schema.name) {
    throw new Error(`--oldest describes ${oldest.name}, not ${schema.name}`);
  }
  const name = checkName(flags.name ?? schema.name.toLowerCase());
  const text = renderTypes(schema, { name, oldest, importFrom: flags['import-from'] });
  if (flags.output === undefined) process.stdout.write(text);
  else await writeFile(flags.output, text);
}

try {
  await main();
} catch (error) {
  console.error(`ovsdb-types: ${messageOf(error)}`);
  if (error instanceof UsageError) console.error(USAGE);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}
