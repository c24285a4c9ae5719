// What `check` and `explain` share: their flags, and their way to the cloud.
import { Inspector, type LivenessOptions } from '@ovnkeeper/diagnosis';
import { openCloud } from '@ovnkeeper/neutron';
import type { Command } from 'commander';
import { seconds } from '../flags.js';
import { onDemand, type Session } from '../session.js';

export interface InspectFlags {
  readonly ping?: boolean;
  readonly wait: number;
}

const LONGEST_OUTAGE_MS = 30_000;

export function addInspectFlags(command: Command): Command {
  return command
    .option(
      '--ping',
      'ping the chassis; without it, nothing is written, and liveness is as of the last ping by anyone',
    )
    .option('--wait <seconds>', 'for ovn-northd to catch up', seconds, 5);
}

export async function inspecting<Result>(
  session: Session,
  { ping, wait, isScoped }: InspectFlags & { isScoped?: boolean },
  work: (inspector: Inspector, options: LivenessOptions) => Promise<Result>,
): Promise<Result> {
  const { settings, logger, signal } = session;
  const cloud = onDemand(() =>
    openCloud(settings, { extensions: session.extensions, logger, longestOutageMs: LONGEST_OUTAGE_MS }),
  );
  const onWait = (agents: number, longestMs: number): void => {
    if (session.terminal.stderr.isTTY)
      session.note(
        `Waiting up to ${longestMs / 1000} s for ${agents === 1 ? 'an agent' : `${agents} agents`} to answer.`,
      );
  };
  try {
    const scoped = onDemand(() => inspector.scopedCloud(session.extensions));
    const inspector: Inspector = new Inspector({ ...session, cloud: isScoped ? scoped.get : cloud.get });
    return await work(inspector, {
      ping,
      waitMs: wait * 1000,
      signal,
      onWait,
    });
  } finally {
    await cloud.peek()?.then(
      (open) => open.close(),
      () => {},
    );
  }
}
