import type { SyncPlan, SyncReport } from '@ovnkeeper/neutron';
import type { UndoResult } from '@ovnkeeper/revision-sync';
import { terminalSafeJson, type Logger } from '@ovnkeeper/service';
import type { Flags } from '../command-line.js';
import type { ShownPlan } from '../shown-plan.js';
import { summarize } from '../summary.js';
import { planJson, summaryJson, undoJson } from './json.js';
import {
  inBrief,
  planSections,
  resultSections,
  summarySections,
  undoSections,
  type Purpose,
  type Section,
} from './sections.js';
import { plainLines, terminalLines, type Terminal } from './text.js';

const CHARACTERS_PER_WRITE = 32_768;

export interface Display extends AsyncDisposable {
  /** Shown only on a terminal. */
  progress(activity: string, fraction?: number): void;
  waiting(units: number, waitMs: number): void;
  plan(plan: ShownPlan, purpose: Purpose): void;
  result(plan: ShownPlan, report: SyncReport | undefined): void;
  undone(results: readonly UndoResult[], cutOff: boolean): void;
}

export async function createDisplay(
  { format, summary, quiet }: Pick<Flags, 'format' | 'summary' | 'quiet'>,
  stdout: NodeJS.WriteStream,
  logger: Logger | undefined,
): Promise<Display> {
  const { stderr, env } = process;
  const onTerminal = format === 'text' && stdout.isTTY && env.TERM !== 'dumb';
  // ink takes longer to load than a small cloud takes to check.
  const bar = onTerminal && !quiet ? new (await import('./progress.js')).ProgressBar(stdout) : undefined;

  const terminal = (): Terminal => ({ hasColours: stdout.hasColors(env), columns: stdout.columns || 80 });
  const write = (lines: Iterable<string>): void => {
    bar?.clear();
    let text = '';
    for (const line of lines) {
      text += `${line}\n`;
      if (text.length < CHARACTERS_PER_WRITE) continue;
      stdout.write(text);
      text = '';
    }
    if (text) stdout.write(text);
  };
  /** The log gets all of it, however little is printed. */
  const show = (isShown: boolean, sections: () => Section[], brief: () => Section[]): void => {
    if (format === 'text' && isShown) {
      const made = summary ? brief() : sections();
      write(onTerminal ? terminalLines(made, terminal()) : plainLines(made));
    }
    for (const section of logger ? sections() : []) {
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
    plan: (plan, purpose) =>
      show(
        !quiet || hasNews(plan),
        () => planSections(plan, purpose),
        () => summarySections(plan, purpose),
      ),
    result(plan, report) {
      const [isShown, sections] = [!quiet || hasNews(plan, report), () => resultSections(plan, report)];
      show(isShown, sections, () => inBrief(sections()));
      if (format === 'json' && isShown)
        write([terminalSafeJson((summary ? summaryJson : planJson)(plan, report))]);
    },
    undone(results, cutOff) {
      const isShown = !quiet || cutOff || results.some(({ outcome }) => outcome !== 'unchanged');
      const sections = (): Section[] => undoSections(results, cutOff);
      show(isShown, sections, () => inBrief(sections().slice(1)));
      if (format === 'json' && isShown) write([terminalSafeJson(undoJson(results, cutOff))]);
    },
    [Symbol.asyncDispose]: async () => bar?.clear(),
  };
}

/** Warnings last for years in some clouds, and would make cron send mail each time. */
function hasNews(plan: SyncPlan, report?: SyncReport): boolean {
  const { differences, obsolete, problems, repaired, leftWrong } = summarize(plan, report);
  return differences + obsolete + problems + repaired + leftWrong > 0;
}
