import { isInstalled, mariaDb, mySql, type SqlFlavour } from '@ovnkeeper/private-servers';

/** With the Debian package of each. */
const PROGRAMS = {
  setpriv: 'util-linux',
  'ovsdb-server': 'openvswitch-common',
  'ovsdb-tool': 'openvswitch-common',
};
const MARIADB = {
  mariadbd: 'mariadb-server-core',
  'mariadb-install-db': 'mariadb-server-core',
  my_print_defaults: 'mariadb-client-core',
};

/** Which SQL server this host has. It throws unless all that a rehearsal runs is installed. */
export function findPrograms(): SqlFlavour {
  const hasMySql = !isInstalled('mariadbd') && isInstalled('mysqld');
  const missing = Object.entries({ ...PROGRAMS, ...(!hasMySql && MARIADB) }).filter(
    ([name]) => !isInstalled(name),
  );
  if (missing.length === 0) return hasMySql ? mySql() : mariaDb();
  const packages = [...new Set(missing.map(([, from]) => from))].join(' ');
  throw new Error(
    `a rehearsal runs ${missing.map(([name]) => name).join(', ')}, which the PATH lacks; on Debian: apt install ${packages}`,
  );
}
