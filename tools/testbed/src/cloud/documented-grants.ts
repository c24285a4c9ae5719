import { readFileSync } from 'node:fs';
import { repositoryRoot } from '@ovnkeeper/checkout';
import type { MariaDb } from '@ovnkeeper/testing';

const PRIVILEGES: Readonly<Record<string, string>> = { I: 'INSERT', U: 'UPDATE', D: 'DELETE' };

/** The grants in the named columns of docs/security.md. */
export function documentedGrants(columns: readonly string[]): { table: string; privilege: string }[] {
  const page = readFileSync(`${repositoryRoot}docs/security.md`, 'utf8');
  const [header = [], , ...rows] = (/^\| Table \|.*(\n\|.*)+/m.exec(page)?.[0] ?? '')
    .split('\n')
    .map((line) => line.split('|').map((cell) => cell.replaceAll('`', '').trim()));
  return columns.flatMap((column) => {
    if (!header.includes(column)) throw new Error(`docs/security.md has no grants for ${column}`);
    return rows.flatMap((row) =>
      (row[1] ?? '').split(', ').flatMap((table) =>
        (row[header.indexOf(column)]?.match(/./g) ?? []).map((letter) => ({
          table,
          privilege: PRIVILEGES[letter] ?? letter,
        })),
      ),
    );
  });
}

/** Makes a user with those grants and no others, and returns its URL. With no column, it can only read. */
export async function documentedUser(sql: MariaDb, ...columns: string[]): Promise<string> {
  const name = ['least', ...columns].join('_').replaceAll(' ', '_').slice(0, 32);
  const user = `${name}@'127.0.0.1'`;
  const tables = (await sql.query('SHOW TABLES')).flatMap((row) => Object.values(row));
  const isLockingOnMySql = columns.length > 0 && Boolean(process.env.TESTBED_MYSQL);
  await sql.query(
    [
      `CREATE USER IF NOT EXISTS ${user} IDENTIFIED BY 'sandbox-secret'`,
      `GRANT SELECT${isLockingOnMySql ? ', LOCK TABLES' : ''} ON neutron.* TO ${user}`,
      ...documentedGrants(columns)
        .filter(({ table }) => tables.includes(table))
        .map(({ table, privilege }) => `GRANT ${privilege} ON neutron.${table} TO ${user}`),
    ].join(';\n'),
  );
  return sql.url.replace('//neutron:', `//${name}:`);
}
