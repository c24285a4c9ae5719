import { hostAgentKinds, type AnyAgent, type Chassis } from '@ovnkeeper/ovn';
import type { Finding } from '../finding.js';
import { isController, type HostsNow } from '../state/hosts.js';
import { minuteOf } from '../words.js';

export function deadChassisFinding(chassisName: string, hosts: HostsNow): Finding {
  const heard = hosts.controllerOf(chassisName)?.heartbeatAt;
  const since = heard?.getTime() ? ` since ${minuteOf(heard)}` : '';
  const host = hosts.hostnameOf(chassisName);
  return {
    code: 'chassis-dead',
    severity: 'critical',
    resource: `host:${host}`,
    message: `ovn-controller on ${host} has not answered${since}`,
    advice:
      'Start the host, or its ovn-controller. If it is gone for good, remove it: ovnkeeper agents delete ID',
  };
}

export function missingChassisFinding(host: string, ports: string): Finding {
  return {
    code: 'chassis-missing',
    severity: 'warning',
    resource: `host:${host}`,
    message: `${host} has no chassis, and ${ports} bound to it`,
    advice:
      "Start ovn-controller there, and see that Open vSwitch's external_ids:hostname is Nova's name for the host.",
  };
}

/** The agent that answers instances' requests for metadata. */
export function servesMetadata({ type }: AnyAgent): boolean {
  return Object.values(hostAgentKinds).some((kind) => kind.type === type);
}

/** What is wrong with these chassis and their agents. Of a host's several chassis, give all. */
export function chassisFindings(hosts: HostsNow, chassis: readonly Chassis[] = hosts.chassis): Finding[] {
  const byHost = new Map<string, Chassis[]>();
  for (const one of chassis)
    byHost.set(one.hostname || one.name, [...(byHost.get(one.hostname || one.name) ?? []), one]);
  const heard = ({ name }: Chassis): number => hosts.controllerOf(name)?.heartbeatAt.getTime() ?? 0;
  const lag = ({ name }: Chassis): number => hosts.controllerOf(name)?.lag ?? Number.MAX_SAFE_INTEGER;
  const deadAgents = hosts.agents.filter((agent) => !isController(agent) && hosts.isDead(agent));

  return [...byHost].flatMap(([host, all]) => {
    const [newest, ...older] = all.toSorted((a, b) => lag(a) - lag(b) || heard(b) - heard(a));
    if (!newest) return [];
    const findings: Finding[] = [];
    if (older.length > 0)
      findings.push(
        duplicateFinding(
          host,
          older,
          older.every((one) => lag(one) > lag(newest)),
        ),
      );
    if (hosts.isChassisDead(newest.name)) return [...findings, deadChassisFinding(newest.name, hosts)];
    return [
      ...findings,
      ...deadAgents.filter(({ chassisName }) => chassisName === newest.name).map(deadAgentFinding),
    ];
  });
}

function duplicateFinding(host: string, older: readonly Chassis[], areSilent: boolean): Finding {
  const commands = older.map(({ name }) => `ovnkeeper agents delete ${name}`).join('; ');
  return {
    code: 'chassis-duplicate',
    severity: 'warning',
    resource: `host:${host}`,
    message: `${host} has ${older.length + 1} chassis, so OVN may give its ports to one that is not running`,
    advice: areSilent
      ? `Remove what no longer answers: ${commands}`
      : "Keep the one that Open vSwitch's external_ids:system-id names there, and remove the others: ovnkeeper agents delete ID",
  };
}

function deadAgentFinding(agent: AnyAgent): Finding {
  const { host, lag, binary, type } = agent;
  const isMetadata = servesMetadata(agent);
  return {
    code: isMetadata ? 'metadata-agent-dead' : 'agent-dead',
    severity: isMetadata ? 'critical' : 'warning',
    resource: `host:${host}`,
    message: `the ${type} on ${host} is dead, ${lag} generations behind${isMetadata ? ': instances there get no metadata' : ''}`,
    advice: `Restart ${isMetadata ? 'the metadata agent' : binary} on that host, and read its log.`,
  };
}
