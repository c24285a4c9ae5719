// Runs cases in a capped process. It notes each in a file first, so that a crash or a hang can be traced to one.
import { openSync, writeSync } from 'node:fs';
import { setImmediate as turn } from 'node:timers/promises';
import { caseOf, loadTarget, type Job, type Progress } from './job.js';

const job = JSON.parse(process.argv[2]!) as Job;
const target = await loadTarget(job);
const scratchFile = `${job.progressFile}.input`;
for (const input of target.valid) await target.parse(input, scratchFile);

const file = openSync(job.progressFile, 'w');
const progress: Progress = { next: job.from, accepted: 0, refused: 0, cpuMs: 0 };

function note(): void {
  const { user, system } = process.cpuUsage();
  progress.cpuMs = Math.round((user + system) / 1000);
  writeSync(file, JSON.stringify(progress), 0);
}

/** An error that wraps a slip of the parser's, such as a TypeError, is no clearer than the slip. */
function unclearIn(error: unknown): string | undefined {
  if (!(error instanceof Error)) return `it threw ${String(error)}`;
  let cause: unknown = error;
  while (cause instanceof Error && !(cause instanceof TypeError || cause instanceof RangeError))
    cause = cause.cause;
  if (!(cause instanceof Error) && target.isOwnError(error)) return undefined;
  const { name, stack = '', message } = cause instanceof Error ? cause : error;
  return `${name} ${/ at .*?([\w-]+\.js:\d+)/.exec(stack)?.[1] ?? ''}: ${message.slice(0, 80)}`;
}

for (note(); progress.next < job.to && progress.cpuMs < job.cpuMs; progress.next++, note()) {
  // Node frees some things, such as a zlib stream that failed, only when the event loop gets a turn.
  await turn();
  const input = caseOf(target, job, progress.next);
  try {
    await target.parse(input, scratchFile);
    progress.accepted++;
  } catch (error) {
    const what = unclearIn(error);
    if (what) writeSync(1, `${JSON.stringify({ index: progress.next, what })}\n`);
    else progress.refused++;
  }
}
