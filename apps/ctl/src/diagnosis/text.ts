import type { Finding, Skipped } from '@ovnkeeper/diagnosis';
import { terminalSafe } from '@ovnkeeper/service';

/** Anyone's text after `prefix`, broken between words to fit `columns`. In a pipe it stays one line. */
export function wrapped(prefix: string, text: string, columns: number | undefined): string {
  const lines = [''];
  for (const word of terminalSafe(text).split(' ')) {
    const line = lines.pop() ?? '';
    if (line !== '' && columns && prefix.length + line.length + 1 + word.length > columns)
      lines.push(line, word);
    else lines.push(line === '' ? word : `${line} ${word}`);
  }
  return prefix + lines.join(`\n${' '.repeat(prefix.length)}`);
}

/** Each finding with its code, and with its advice unless the next has the same. */
export function findingLines(
  findings: readonly Finding[],
  columns: number | undefined,
  indent = '',
): string[] {
  return findings.flatMap(({ severity, message, code, advice }, at) => [
    wrapped(`${indent}${severity === 'critical' ? 'CRIT' : 'WARN'}  `, `${message} [${code}]`, columns),
    ...(findings[at + 1]?.advice === advice ? [] : [wrapped(`${indent}      -> `, advice, columns)]),
  ]);
}

/** Checks that were skipped for one reason share a line. */
export function skippedLines(
  skipped: readonly Skipped[],
  columns: number | undefined,
  pinged: boolean | undefined,
): string[] {
  return [...new Set(skipped.map(({ reason }) => reason))].map((reason) => {
    const checks = skipped.filter((each) => each.reason === reason).map(({ check }) => check);
    const hint = !pinged && reason.includes('no ping lately') ? '. Give --ping' : '';
    return wrapped('SKIP  ', `${checks.join(', ')}: ${reason}${hint}`, columns);
  });
}
