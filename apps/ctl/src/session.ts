import {
  connectDatabase,
  connectNorthbound,
  connectSouthbound,
  type Database,
  type Extension,
  type Settings,
  type SettingsSource,
} from '@ovnkeeper/neutron';
import type { Northbound, Southbound } from '@ovnkeeper/ovn';
import { describeWriter, type Client } from '@ovnkeeper/ovsdb';
import { describeError, type Logger } from '@ovnkeeper/service';
import type { Output } from './output.js';

/** How a subcommand's action does its work. Failures become one line and exit status 1. */
export type Run = (work: (session: Session) => Promise<void>) => Promise<void>;

/** What a subcommand works with. Each connection is made on first use, and closed at the end. */
export interface Session extends Output {
  readonly settings: Settings;
  /** Where they were read from. */
  readonly source: SettingsSource;
  readonly extensions: readonly Extension[];
  readonly logger: Logger;
  /** Aborts on the first Ctrl-C or SIGTERM. */
  readonly signal: AbortSignal;
  db(): Promise<Database>;
  nb(): Promise<Client<Northbound>>;
  sb(): Promise<Client<Southbound>>;
  /** All three, as the libraries take them. */
  databases(): Promise<{ settings: Settings; db: Database; nb: Client<Northbound>; sb: Client<Southbound> }>;
  /** An error as one line, without secrets. */
  describe(error: unknown): string;
  /** The command has done its work, and found something wrong: it will exit 3. */
  foundFault(this: void): void;
}

type Parts = Pick<Session, 'settings' | 'source' | 'extensions' | 'logger' | 'signal' | 'foundFault'> & {
  readonly output: Output;
  readonly secrets: readonly string[];
  /** The subcommand and its arguments, for the comment on each write to OVN. */
  readonly job: string;
};

export async function inSession(parts: Parts, work: (session: Session) => Promise<void>): Promise<void> {
  const { output, settings, logger, signal, secrets, job, foundFault } = parts;
  const comment = describeWriter({ command: 'ovnkeeper', job });
  const db = onDemand(() => connectDatabase(settings));
  const nb = onDemand(() => connectNorthbound(settings, { signal, logger, comment }));
  const sb = onDemand(() => connectSouthbound(settings, { signal, logger, comment }));
  const databases: Session['databases'] = async () => ({
    settings,
    db: await db.get(),
    nb: await nb.get(),
    sb: await sb.get(),
  });
  const describe = (error: unknown): string => describeError(error, secrets);
  try {
    await work({
      ...output,
      settings,
      source: parts.source,
      extensions: parts.extensions,
      logger,
      signal,
      db: db.get,
      nb: nb.get,
      sb: sb.get,
      databases,
      describe,
      foundFault,
    });
  } finally {
    await Promise.allSettled([
      db.peek()?.then((database) => database.destroy()),
      nb.peek()?.then((client) => client.close()),
      sb.peek()?.then((client) => client.close()),
    ]);
  }
}

/** Opens once. A failure is not remembered, so a live view recovers when its database does. */
export function onDemand<T>(open: () => Promise<T>): {
  get: () => Promise<T>;
  peek: () => Promise<T> | undefined;
} {
  let opening: Promise<T> | undefined;
  return {
    get: () =>
      (opening ??= open().catch((error: unknown) => {
        opening = undefined;
        throw error;
      })),
    peek: () => opening,
  };
}
