export { readFileOrGzip } from './gzip.js';
export { copyOvsdb, spawnOvsdbServer } from './ovsdb-server.js';
export { isInstalled, output, Process, run, type Finished, type SpawnOptions } from './processes.js';
export { Scratch } from './scratch.js';
export { mariaDb, mySql, spawnSqlServer, type SqlFlavour } from './sql-server.js';
export { waitFor, waitForServer } from './wait.js';
