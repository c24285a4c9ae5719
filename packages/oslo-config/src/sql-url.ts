import { ConfigError } from './errors.js';

export interface SqlUrl {
  /** `mysql+pymysql` */
  readonly scheme: string;
  readonly user: string | undefined;
  readonly password: string | undefined;
  /** An IPv6 address comes without its brackets. */
  readonly host: string | undefined;
  readonly port: number | undefined;
  readonly database: string | undefined;
  readonly query: Readonly<Record<string, string>>;
}

// Not WHATWG's grammar: a password may hold "/", "?" and "#" as they are, and only "@" ends it.
const grammar = new RegExp(
  String.raw`^(?<scheme>[\w+]+)://` +
    String.raw`(?:(?<user>[^:/]*)(?::(?<password>[^@]*))?@)?` +
    String.raw`(?:\[(?<ipv6>[^/?]+)\]|(?<host>[^/:?]+))?(?::(?<port>[^/?]*))?` +
    String.raw`(?:/(?<database>[^?]*))?(?:\?(?<query>.*))?$`,
);

/** Reads a URL as SQLAlchemy does. Errors never repeat any part of it. */
export function parseSqlUrl(url: string): SqlUrl {
  const parts = grammar.exec(url)?.groups;
  if (!parts) throw badUrl('is not a URL like mysql+pymysql://USER:PASSWORD@HOST/DATABASE');
  const { scheme = '', user, password, ipv6, host, port, database, query = '' } = parts;
  if (`${host}${port}${database}`.includes('@')) throw badUrl('has an "@" in its password; write it as %40');
  if (port && !(/^\d+$/.test(port) && Number(port) <= 65535)) throw badUrl('has a bad port number');
  return {
    scheme,
    user: user ? percentDecode(user) : undefined,
    password: password === undefined ? undefined : percentDecode(password),
    host: ipv6 ?? host,
    port: port ? Number(port) : undefined,
    database: database ? percentDecode(database) : undefined,
    query: parseQuery(query),
  };
}

/** A key without a value is dropped. */
export function parseQuery(query: string): Record<string, string> {
  return Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value !== ''));
}

/** A "%" that starts no escape stays, as it does in Python. */
export function percentDecode(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

export function badUrl(problem: string): ConfigError {
  return new ConfigError(`[database] connection ${problem}`);
}
