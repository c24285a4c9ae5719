export { MariaDb, type SqlRow } from './mariadb.js';
export { installedSchemas, startNorthd, startOvnCentral, type OvnCentral } from './ovn.js';
export { OvsdbAccess, OvsdbServer, type OvsdbContents } from './ovsdb-server.js';
export { call, wire, type PlainRow, type Schema } from './ovsdb-wire.js';
export { output, Process, run, waitFor, type Finished, type SpawnOptions } from '@ovnkeeper/private-servers';
export { freePort } from './free-port.js';
export { Sandbox } from './sandbox.js';
export { waitUntilIdle } from './wait.js';
