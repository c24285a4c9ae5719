import { Inspector, trace, type Trace } from '@ovnkeeper/diagnosis';
import { terminalSafe } from '@ovnkeeper/service';
import { Option, type Command } from 'commander';
import { wholeNumber } from '../flags.js';
import type { Run } from '../session.js';
import { listCandidates } from './candidates.js';
import { adviceLine, findingLines, wrapped } from './text.js';

interface TraceFlags {
  ipv4?: boolean;
  ipv6?: boolean;
  sourceAddress?: string;
  sourcePort?: number;
}

const WIDEST_NAME = 20;

export function addTraceCommand(program: Command, run: Run): void {
  program
    .command('trace')
    .description('follow a packet, and say what allows or drops it; exits 3 unless it is delivered')
    .argument(
      '<from>',
      'a port or floating IP by name, id, address, MAC or instance id, or an outside address',
    )
    .argument('<to>', 'the same')
    .argument('<traffic>', "tcp/PORT, udp/PORT, icmp[/TYPE[/CODE]], or another protocol's name or number")
    .addOption(new Option('-4, --ipv4', 'use IPv4').conflicts('ipv6'))
    .option('-6, --ipv6', 'use IPv6')
    .option('--source-address <address>', "send from this address instead of the port's own")
    .option('--source-port <port>', 'default: 50000', wholeNumber(0))
    .action((from: string, to: string, traffic: string, { ipv4, ipv6, ...flags }: TraceFlags) =>
      run(async (session) => {
        const ipVersion = ipv6 ? 6 : ipv4 ? 4 : undefined;
        const inspector = new Inspector({
          ...session,
          cloud: () => Promise.reject(new Error('trace audits no cloud')),
        });
        const result = await trace(inspector, { from, to, traffic, ipVersion, ...flags }, session).catch(
          listCandidates(session),
        );
        if (result.verdict !== 'delivered') session.foundFault();
        session.print({ version: 1, ...result }, () => text(result, session.terminal.stdout.columns));
      }),
    );
}

function text(result: Trace, columns: number | undefined): string {
  const { hops, findings } = result;
  const names = hops.map(({ resource, name }) =>
    terminalSafe(/^(router|network):/.test(resource) ? `${resource.split(':')[0]} ${name}` : name),
  );
  const width =
    Math.max(0, ...names.map(({ length }) => length).filter((length) => length <= WIDEST_NAME)) + 2;
  // The finding that ends the path is its last hop already.
  const last = hops.at(-1)?.message;
  const ending = findings.find(({ message }) => last?.endsWith(message));
  const lines = hops.flatMap(({ resource, message }, at) => {
    const name = resource === hops[at - 1]?.resource ? '' : (names[at] ?? '');
    const told = ending && at === hops.length - 1 ? `${message} [${ending.code}]` : message;
    return name.length < width
      ? wrapped(name.padEnd(width), told, columns)
      : [name, wrapped(' '.repeat(width), told, columns)];
  });
  return [
    ...lines,
    ...(ending ? [adviceLine(' '.repeat(width), ending.advice, columns)] : []),
    '',
    ...findingLines(
      findings.filter((finding) => finding !== ending),
      columns,
    ),
    wrapped('', conclusion(result), columns),
  ].join('\n');
}

function conclusion({ verdict, intent, findings }: Trace): string {
  if (verdict === 'delivered') return 'Delivered.';
  if (verdict === 'unsure') {
    const meant = { delivered: 'Neutron allows it, but ', dropped: 'Neutron drops it, but ', unsure: '' };
    return `${meant[intent]}ovnkeeper cannot be sure what becomes of it.`;
  }
  if (intent === 'delivered')
    return 'Not delivered. Neutron allows it: the cause is in the cloud or the instance, not in the rules.';
  if (intent === 'unsure') return 'Not delivered.';
  return findings.length > 1
    ? "Not delivered. This is the project's configuration, whatever else is wrong."
    : "Not delivered. Neutron and OVN agree: this is the project's configuration.";
}
