// node proxy-main.js ID: the process that reads guests' requests. It loads all its code, which may lie where
// only root can read, and is the user and group ID before it reads anything else.
import { serveForAgent } from '@ovnkeeper/metadata-proxy';
import { dropPrivileges } from './drop-privileges.js';

// Unheard, the first opens Node's debugger and the second ends the process.
process.on('SIGUSR1', () => {}).on('SIGUSR2', () => {});
try {
  await serveForAgent(process.stdin, process.stdout, () => dropPrivileges(Number(process.argv[2])));
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
