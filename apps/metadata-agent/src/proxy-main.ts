// node proxy-main.js ID: the process that reads guests' requests. The agent starts it as root, so that it can
// load its code from anywhere, and it becomes the user and group ID before it reads anything else.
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
