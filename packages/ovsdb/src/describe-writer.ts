import { hostname, userInfo } from 'node:os';
import { basename } from 'node:path';

/**
 * A text for the `comment` option, by which `ovsdb-tool show-log` tells who changed a row:
 * `my-command (my-job) by user@host`. The command is by default the running script.
 */
export function describeWriter({
  command,
  job,
}: { command?: string | undefined; job?: string | undefined } = {}): string {
  const program = command ?? basename(process.argv[1] ?? process.argv0).replace(/\.[cm]?[jt]s$/, '');
  const text = `${program}${job ? ` (${job})` : ''} by ${userName()}@${hostname()}`;
  // It is read in a terminal, and OVSDB takes neither a NUL nor half of a surrogate pair.
  return text.replace(/[\p{Cc}\p{Cs}]/gu, '?');
}

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run as a user that has no entry in its passwd file.
    return String(process.getuid?.());
  }
}
