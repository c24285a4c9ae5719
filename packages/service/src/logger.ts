import type { loggingOptions, Values } from '@ovnkeeper/oslo-config';
import { resolve } from 'node:path';
import { openLogFile } from './log-file.js';
import { formatText, journalPrefix, recordedName, scrub, type Level, type LogRecord } from './log-format.js';
import { shortenRecord } from './log-size.js';
import { redact } from './text.js';

/** The message is constant text; what varies goes in the fields. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** The logging options of `[DEFAULT]`. */
export type LogSettings = Partial<Values<typeof loggingOptions>['DEFAULT']>;

export interface LoggerOptions {
  /** The command's name: in every line, and the file's name when only `log_dir` is set. */
  readonly name: string;
  /** Hidden wherever they appear. */
  readonly secrets?: readonly string[];
  /** The lowest level without `debug`; `info` by default. */
  readonly level?: Level;
  readonly stderr?: { write(text: string): unknown };
}

type Sink = (line: string, level: Level) => void;

/** Throws ConfigError if the log file cannot be written. Lines are written at once, so none is lost on exit. */
export async function createLogger(settings: LogSettings, options: LoggerOptions): Promise<Logger> {
  const { name, secrets = [], level: quietLevel = 'info' } = options;
  const sinks = openSinks(settings, options);
  const { pino } = await import('pino');
  const logger = pino(
    {
      level: settings.debug ? 'debug' : quietLevel,
      base: { pid: process.pid, name },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    {
      write(json) {
        const whole = JSON.parse(json) as LogRecord;
        const record = shortenRecord(whole, json.length);
        const asJson = record === whole ? json : `${JSON.stringify(record)}\n`;
        const line = settings.use_json ? asJson : formatText(record);
        for (const sink of sinks) sink(line, record.level);
      },
    },
  );

  const at = (level: Level): Logger[Level] => {
    if (!logger.isLevelEnabled(level)) return () => {};
    return (fields, message) => logger[level](prepare(fields, secrets), redact(message, secrets));
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function prepare(fields: object, secrets: readonly string[]): object {
  const entries: [string, unknown][] = Object.entries(fields instanceof Error ? { error: fields } : fields);
  const renamed = entries.map(([key, value]) => [recordedName(key), value]);
  return scrub(Object.fromEntries(renamed), secrets) as object;
}

function openSinks(settings: LogSettings, { name, stderr = process.stderr }: LoggerOptions): Sink[] {
  const { log_file: file, log_dir: dir } = settings;
  const toJournal = settings.use_journal === true || settings.use_syslog === true;
  const toStderr: Sink = (line, level) => stderr.write(toJournal ? journalPrefix(level) + line : line);
  if (!file && !dir) return [toStderr];

  const path = resolve(dir ?? '', file || `${name}.log`);
  // Containers name these, which are often sockets that cannot be opened again.
  if (path === '/dev/stderr') return [toStderr];
  const alsoStderr = toJournal || settings.use_stderr === true;
  const toFile: Sink =
    path === '/dev/stdout'
      ? (line) => process.stdout.write(line)
      : openLogFile(path, (line) => alsoStderr || stderr.write(line));
  return alsoStderr ? [toFile, toStderr] : [toFile];
}
