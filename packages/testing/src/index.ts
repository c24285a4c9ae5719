export { MariaDb, type SqlRow } from './mariadb.js';
export { installedSchemas, startNorthd, startOvnCentral, type OvnCentral } from './ovn.js';
export { OvsdbAccess, OvsdbServer, type OvsdbContents } from './ovsdb-server.js';
export { call, wire, type PlainRow, type Schema } from './ovsdb-wire.js';
export { freePort, output, Process, run, type Finished, type SpawnOptions } from './processes.js';
export { Sandbox } from './sandbox.js';
export { waitFor, waitUntilIdle } from './wait.js';
