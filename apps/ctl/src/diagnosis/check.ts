import { checkCloud, type Finding } from '@ovnkeeper/diagnosis';
import type { Command } from 'commander';
import type { Run, Session } from '../session.js';
import { addInspectFlags, inspecting, type InspectFlags } from './inspect.js';
import { findingLines, skippedLines } from './text.js';

interface Flags extends InspectFlags {
  readonly ignore?: readonly string[];
  readonly all?: boolean;
}

const SHOWN_OF_A_CODE = 5;

export function addCheckCommand(program: Command, run: Run): void {
  addInspectFlags(
    program
      .command('check')
      .description("the cloud's health, worst first; silent if all is well, else it exits 3"),
  )
    .option(
      '--ignore <entries>',
      'accept findings: CODE, KIND:ID or CODE:KIND:ID, with commas between; a name may stand for the ID',
      (text: string, earlier?: string[]) => [
        ...(earlier ?? []),
        ...text.split(',').map((entry) => entry.trim()),
      ],
    )
    .option('--all', `show every finding, and not ${SHOWN_OF_A_CODE} of each code`)
    .action((flags: Flags) => run((session) => check(session, flags)));
}

async function check(session: Session, flags: Flags): Promise<void> {
  const { ignore = [], ping, all } = flags;
  const { stdout, stderr } = session.terminal;
  const { findings, accepted, skipped, passed } = await inspecting(session, flags, (inspector, options) =>
    checkCloud(inspector, { ...options, accept: ignore }),
  );
  if (session.format === 'json' || findings.length > 0)
    session.print({ version: 1, findings, accepted, skipped, passed }, () =>
      text(findings, all ? Infinity : SHOWN_OF_A_CODE, stdout.columns),
    );

  const expected = [...ignore, ...session.settings.ovnkeeper.accepted_findings];
  const news = skipped.filter((each) => !expected.includes(each.check));
  // Liveness takes a write, so it is only owed when that was allowed.
  if (findings.length > 0 || news.some((each) => ping || each.check !== 'liveness')) session.foundFault();
  if (session.format === 'json') return;
  for (const line of skippedLines(news, stderr.columns, ping)) stderr.write(`${line}\n`);
}

function text(findings: readonly Finding[], most: number, columns: number | undefined): string {
  const kindOf = ({ severity, code }: Finding): string => `${severity} ${code}`;
  const blocks = [...new Set(findings.map(kindOf))].flatMap((kind) => {
    const alike = findings.filter((finding) => kindOf(finding) === kind);
    const more =
      alike.length > most ? [`      ${alike.length - most} more of ${alike[0]?.code}; --all shows them`] : [];
    return [...findingLines(alike.slice(0, most), columns), ...more];
  });
  return blocks.join('\n');
}
