import { ConfigError } from '@ovnkeeper/oslo-config';
import { appendFileSync } from 'node:fs';
import { messageWithCauses } from './text.js';

const fileMode = 0o640;

/**
 * The file is opened for each line, so logrotate needs neither a signal nor copytruncate.
 * A line that cannot be written goes to `fallback`: a full disk must not stop a daemon.
 */
export function openLogFile(path: string, fallback: (line: string) => void): (line: string) => void {
  try {
    appendFileSync(path, '', { mode: fileMode });
  } catch (error) {
    throw new ConfigError(`cannot write the log (log_file, log_dir): ${messageWithCauses(error)}`);
  }
  return (line) => {
    try {
      appendFileSync(path, line, { mode: fileMode });
    } catch {
      fallback(line);
    }
  };
}
