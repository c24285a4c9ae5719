import { explain, type Explanation } from '@ovnkeeper/diagnosis';
import type { Command } from 'commander';
import type { Run } from '../session.js';
import { listCandidates } from './candidates.js';
import { addInspectFlags, inspecting, type InspectFlags } from './inspect.js';
import { findingLines, skippedLines, wrapped } from './text.js';

export function addExplainCommand(program: Command, run: Run): void {
  addInspectFlags(
    program
      .command('explain')
      .description(
        'one resource with all that it depends on, or whether a host is safe to reboot; exits 3 on a fault',
      ),
  )
    .argument(
      '<thing>',
      'a name, an id or its prefix, an IP address, a MAC, an instance id or a host; KIND: may come first',
    )
    .action((thing: string, flags: InspectFlags) =>
      run(async (session) => {
        const explanation = await inspecting(session, { ...flags, isScoped: true }, (inspector, options) =>
          explain(inspector, thing, options).catch(listCandidates(session)),
        );
        if (explanation.findings.length > 0) session.foundFault();
        session.print({ version: 1, ...explanation }, () =>
          text(explanation, session.terminal.stdout.columns, flags.ping),
        );
      }),
    );
}

function text(explanation: Explanation, columns: number | undefined, pinged: boolean | undefined): string {
  const lines = explanation.sections.flatMap(({ resource, title, facts, findings }) => {
    const id = /:([0-9a-f]{8})-/.exec(resource)?.[1] ?? '';
    return [
      wrapped('', title.endsWith(id) ? title : `${title} (${id})`, columns),
      ...facts.map((fact) => wrapped('      - ', fact, columns)),
      ...findingLines(findings, columns, '  '),
    ];
  });
  return [
    ...lines,
    '',
    ...skippedLines(explanation.skipped, columns, pinged),
    wrapped('', verdict(explanation), columns),
  ].join('\n');
}

function verdict({ findings, skipped, safeToReboot }: Explanation): string {
  const proviso = skipped.length > 0 ? ', as of the last ping' : '';
  if (safeToReboot) return 'Safe to reboot.';
  if (safeToReboot === false)
    return findings.some(({ code }) => code === 'reboot-unsafe')
      ? 'NOT SAFE to reboot.'
      : 'NOT KNOWN to be safe to reboot.';
  if (findings.length === 0) return `OVN has all of this as Neutron wants it, and no fault shows${proviso}.`;
  return `Found: ${[...new Set(findings.map(({ code }) => code))].join(', ')}.`;
}
