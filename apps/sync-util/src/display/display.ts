import type { SyncPlan, SyncReport } from '@ovnkeeper/neutron';
import type { UndoResult } from '@ovnkeeper/revision-sync';
import { terminalSafeJson, type Logger } from '@ovnkeeper/service';
import { planJson, undoJson } from './json.js';
import { planSections, resultSections, undoSections, type Purpose, type Section } from './sections.js';
import { plainLines, terminalLines, type Terminal } from './text.js';

export interface Display extends AsyncDisposable {
  /** Shown only on a terminal. */
  progress(activity: string, fraction?: number): void;
  waiting(units: number, waitMs: number): void;
  plan(plan: SyncPlan, purpose: Purpose): void;
  result(plan: SyncPlan, report: SyncReport | undefined): void;
  undone(results: readonly UndoResult[], cutOff: boolean): void;
}

export async function createDisplay(
  format: 'text' | 'json',
  stdout: NodeJS.WriteStream,
  logger: Logger | undefined,
): Promise<Display> {
  const { stderr, env } = process;
  const onTerminal = format === 'text' && stdout.isTTY && env.TERM !== 'dumb';
  // ink takes longer to load than a small cloud takes to check.
  const bar = onTerminal ? new (await import('./progress.js')).ProgressBar(stdout) : undefined;

  const terminal = (): Terminal => ({ hasColours: stdout.hasColors(env), columns: stdout.columns || 80 });
  const write = (lines: readonly string[]): void => {
    bar?.clear();
    if (lines.length > 0) stdout.write(`${lines.join('\n')}\n`);
  };
  const show = (sections: () => Section[]): void => {
    const made = format === 'text' || logger ? sections() : [];
    if (format === 'text') write(onTerminal ? terminalLines(made, terminal()) : plainLines(made));
    for (const section of logger ? made : []) {
      for (const line of plainLines([section]))
        logger?.[section.groups.length > 0 ? 'warn' : 'info']({ line }, 'sync');
    }
  };

  let hasSaidWaiting = false;
  return {
    progress: (activity, fraction) => bar?.show(activity, fraction),
    waiting(units, waitMs) {
      const text = `Waiting up to ${Math.ceil(waitMs / 1000)} s, in case the API is still writing ${units} of the resources`;
      if (bar) bar.show(text);
      else if (waitMs > 5000 && !hasSaidWaiting) stderr.write(`${text}\n`);
      hasSaidWaiting ||= waitMs > 5000;
    },
    plan: (plan, purpose) => show(() => planSections(plan, purpose)),
    result(plan, report) {
      show(() => resultSections(plan, report));
      if (format === 'json') write([terminalSafeJson(planJson(plan, report))]);
    },
    undone(results, cutOff) {
      show(() => undoSections(results, cutOff));
      if (format === 'json') write([terminalSafeJson(undoJson(results, cutOff))]);
    },
    [Symbol.asyncDispose]: async () => bar?.clear(),
  };
}
