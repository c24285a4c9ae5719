import type { Logger } from '@ovnkeeper/ovsdb';

export function withFields(logger: Logger, extra: object): Logger {
  const at =
    (level: keyof Logger) =>
    (fields: object, message: string): void =>
      logger[level]({ ...extra, ...fields }, message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
