import { expandHome, readText } from './files.js';
import { unquote } from './ini.js';
import { badUrl, parseQuery, parseSqlUrl } from './sql-url.js';

/** Paths, not contents: certificates are rotated in place, so read them for each new connection. */
export interface SqlTls {
  readonly caFile: string | undefined;
  /** A directory of CA certificates. */
  readonly caPath: string | undefined;
  readonly certFile: string | undefined;
  readonly keyFile: string | undefined;
  readonly keyPassword: string | undefined;
  readonly ciphers: string | undefined;
  /** Check the server's chain. */
  readonly verifyCertificate: boolean;
  /** Check the server's name too. */
  readonly verifyIdentity: boolean;
}

export interface SqlConnection {
  readonly host: string;
  readonly port: number;
  /** When set, host and port do not count. */
  readonly socketPath: string | undefined;
  readonly user: string | undefined;
  readonly password: string | undefined;
  readonly database: string;
  readonly connectTimeoutMs: number | undefined;
  /** Undefined when nothing asks for TLS. */
  readonly tls: SqlTls | undefined;
  /** Nothing asks for TLS or forbids it. PyMySQL then uses it, unverified, if the server offers it. */
  readonly prefersTls?: boolean;
  /** The local address to connect from. */
  readonly bindAddress?: string;
  /** A statement to run on each new connection. */
  readonly initCommand?: string;
}

export interface DatabaseSection {
  readonly connection: string | undefined;
  readonly connection_parameters?: string | undefined;
}

type Parameters = Readonly<Record<string, string | undefined>>;

const TLS_FILES = ['ssl_ca', 'ssl_capath', 'ssl_cert', 'ssl_key', 'ssl_key_password', 'ssl_cipher'];
const TLS_SWITCHES = ['ssl', 'ssl_verify_cert', 'ssl_verify_identity', 'ssl_check_hostname'];
/** mysqlclient's `ssl_mode`, in PyMySQL's terms. */
const SSL_MODES = new Map<string, Parameters>([
  ['DISABLED', { ssl_disabled: 'true' }],
  ['PREFERRED', {}],
  ['REQUIRED', { ssl: 'true' }],
  ['VERIFY_CA', { ssl_verify_cert: 'true' }],
  ['VERIFY_IDENTITY', { ssl_verify_cert: 'true', ssl_verify_identity: 'true' }],
]);

/** Everything that a MySQL driver needs, from the URL, `connection_parameters` and `read_default_file`. */
export async function resolveSqlConnection(section: DatabaseSection): Promise<SqlConnection> {
  if (!section.connection) throw badUrl('is not set; name the file that sets it with --config-file');
  const url = parseSqlUrl(section.connection);
  if (!/^(mysql|mariadb)(\+|$)/.test(url.scheme)) {
    throw badUrl(`is for ${url.scheme}, but only MySQL and MariaDB are supported`);
  }
  const query: Parameters = { ...url.query, ...parseQuery(section.connection_parameters ?? '') };
  refuseUnknownSecurity(query);
  const file = await readClientFile(query);

  const database = url.database ?? query.database ?? query.db ?? file.database;
  if (!database) throw badUrl('names no database');
  const socketPath = query.unix_socket ?? file.socket;
  const given = { ...tlsOfFile(file), ...sslMode(query), ...query };
  const bindAddress = query.bind_address ?? file.bind_address;
  const tlsForbidden = isOn(given.ssl_disabled);
  const tls = tlsForbidden ? undefined : tlsSettings(given);
  return {
    host: url.host ?? query.host ?? file.host ?? 'localhost',
    port: url.port ?? positiveNumber('port', query.port ?? file.port) ?? 3306,
    socketPath,
    user: url.user ?? query.user ?? file.user,
    password: url.password || (query.password ?? query.passwd ?? file.password),
    database,
    connectTimeoutMs: positiveNumber('connect_timeout', query.connect_timeout, 1000),
    tls,
    prefersTls: !tls && !tlsForbidden && socketPath === undefined,
    ...(bindAddress && { bindAddress }),
    ...(query.init_command && { initCommand: query.init_command }),
  };
}

/** To pass over one of these would connect less securely than was asked. */
function refuseUnknownSecurity(query: Parameters): void {
  const known = [...TLS_FILES, ...TLS_SWITCHES, 'ssl_disabled', 'ssl_mode'];
  const name = Object.keys(query).find(
    (key) => /^(ssl|tls|server_public_key)[\w-]*$/i.test(key) && !known.includes(key),
  );
  if (name) throw badUrl(`has the parameter ${name}, which is not supported`);
}

function sslMode({ ssl_mode = 'PREFERRED' }: Parameters): Parameters {
  const switches = SSL_MODES.get(ssl_mode.toUpperCase());
  if (!switches) throw badUrl('has a bad ssl_mode');
  return switches;
}

/** PyMySQL takes no switch from a client file, so here one can turn a check on, but never off. */
function tlsOfFile(file: Parameters): Parameters {
  const all: Parameters = { ssl_key_password: file.ssl_password, ...file };
  const mode = sslMode(file);
  return {
    ...Object.fromEntries(TLS_FILES.map((name) => [name, all[name]])),
    ...Object.fromEntries(
      TLS_SWITCHES.filter((name) => isOn(file[name] ?? mode[name])).map((name) => [name, 'true']),
    ),
    // With a CA, the name is checked unless `ssl_verify_cert` is given.
    ...((file.ssl_ca ?? file.ssl_capath) && { ssl_verify_cert: undefined }),
  };
}

function tlsSettings(given: Parameters): SqlTls | undefined {
  const files = {
    caFile: given.ssl_ca,
    caPath: given.ssl_capath,
    certFile: given.ssl_cert,
    keyFile: given.ssl_key,
    keyPassword: given.ssl_key_password,
    ciphers: given.ssl_cipher,
  };
  const switches = [given.ssl, given.ssl_verify_cert, given.ssl_verify_identity].map(isOn);
  if (!Object.values(files).some(Boolean) && !switches.includes(true)) return undefined;

  const hasAuthority = Boolean(files.caFile ?? files.caPath);
  const identity = isOn(given.ssl_verify_identity) ?? isOn(given.ssl_check_hostname);
  const verifyCertificate = isOn(given.ssl_verify_cert) ?? (hasAuthority || identity === true);
  // With a CA alone PyMySQL checks the name too, but with `ssl_verify_cert` only on request.
  const byDefault = hasAuthority && given.ssl_verify_cert === undefined;
  return { ...files, verifyCertificate, verifyIdentity: verifyCertificate && (identity ?? byDefault) };
}

function isOn(text: string | undefined): boolean | undefined {
  return text === undefined ? undefined : !/^(false|no|n|f|off|0|none)$/i.test(text);
}

function positiveNumber(name: string, text: string | undefined, unit = 1): number | undefined {
  if (text === undefined) return undefined;
  if (!(Number(text) > 0)) throw badUrl(`has a bad ${name}`);
  return Number(text) * unit;
}

/** One group of a my.cnf, with underscores in its keys. */
async function readClientFile(query: Parameters): Promise<Parameters> {
  const { read_default_file: path, read_default_group: group = 'client' } = query;
  if (path === undefined && query.read_default_group === undefined) return {};
  // PyMySQL passes over a missing file, and so drops its TLS settings without a word. This fails.
  const content = await readText(expandHome(path ?? '/etc/my.cnf', {}));

  const values = new Map<string, string>();
  let current: string | undefined;
  for (const line of content.split(/[\r\n]+/).map((each) => each.trim())) {
    current = /^\[(.*)\]/.exec(line)?.[1] ?? current;
    const [, key, value = 'true'] = /^([\w-]+)\s*(?:[=:]\s*(.*))?$/.exec(line) ?? [];
    if (current === group && key && value) values.set(key.toLowerCase().replaceAll('-', '_'), unquote(value));
  }
  return Object.fromEntries(values);
}
