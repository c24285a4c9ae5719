import type { Finding, Skipped } from '@ovnkeeper/diagnosis';
import { terminalSafe } from '@ovnkeeper/service';

/** Anyone's text after `prefix`, broken between words to fit `columns`. In a pipe it stays one line. */
export function wrapped(prefix: string, text: string, columns: number | undefined, lineEnd = ''): string {
  const lines = [''];
  for (const word of terminalSafe(text).split(' ')) {
    const line = lines.pop() ?? '';
    if (line !== '' && columns && prefix.length + line.length + 1 + word.length + lineEnd.length > columns)
      lines.push(line, word);
    else lines.push(line === '' ? word : `${line} ${word}`);
  }
  return prefix + lines.join(`${lineEnd}\n${' '.repeat(prefix.length)}`);
}

/** Advice may end in a command. Pasted with a bare line break, a repair would lose its `--only`. */
export function adviceLine(indent: string, advice: string, columns: number | undefined): string {
  const whole = wrapped(`${indent}-> `, advice, columns);
  const start = /(?<=^|: )(ovnkeeper|openstack|ov[ns]-\w+ctl)\b/.exec(advice)?.index;
  if (start === undefined || !whole.includes('\n')) return whole;
  const command = (mark: string): string => wrapped(indent + mark, advice.slice(start), columns, ' \\');
  if (start === 0) return command('-> ');
  return `${wrapped(`${indent}-> `, advice.slice(0, start - 1), columns)}\n${command('   ')}`;
}

/** Each finding with its code, and with its advice unless the next has the same. */
export function findingLines(
  findings: readonly Finding[],
  columns: number | undefined,
  indent = '',
): string[] {
  return findings.flatMap(({ severity, message, code, advice }, at) => [
    wrapped(`${indent}${severity === 'critical' ? 'CRIT' : 'WARN'}  `, `${message} [${code}]`, columns),
    ...(findings[at + 1]?.advice === advice ? [] : [adviceLine(`${indent}      `, advice, columns)]),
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
