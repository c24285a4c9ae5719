import type { Environment } from '@ovnkeeper/oslo-config';
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Logger } from './logger.js';

/**
 * Tells systemd, if it started this process with `Type=notify`. Never throws.
 * Node has no Unix datagram sockets, so this runs systemd-notify, and the unit needs `NotifyAccess=all`.
 */
export async function notifySystemd(
  state: 'ready' | 'stopping',
  env: Environment,
  logger: Pick<Logger, 'warn'>,
): Promise<void> {
  if (!env.NOTIFY_SOCKET) return;
  // systemd can tell whose a message is only while its sender lives, so readiness waits to be read.
  const message = state === 'ready' ? ['READY=1'] : ['--no-block', 'STOPPING=1'];
  const args = [`--pid=${process.pid}`, ...message];
  try {
    await promisify(execFile)('systemd-notify', args, { env, timeout: 10_000 });
  } catch (error) {
    logger.warn({ error, state }, 'systemd did not confirm the notice');
  }
}
