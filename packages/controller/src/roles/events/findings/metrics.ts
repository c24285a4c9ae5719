import { checkCodes, checkNames, type CheckReport } from '@ovnkeeper/diagnosis';
import type { Metric } from '@ovnkeeper/service';
import { AUDIT_CODES, findingsMetric } from '../../../shared/findings-metric.js';

const CODES = checkCodes.filter((code) => !AUDIT_CODES.includes(code));

export function reportMetrics(last: { report: CheckReport; at: number } | undefined): Metric[] {
  const { findings, skipped, readings } = last?.report ?? {};
  const gauge = (name: string, help: string, value: Metric['value'] | undefined): Metric => ({
    name,
    help,
    type: 'gauge',
    value: value ?? [],
  });
  return [
    findingsMetric(CODES, findings),
    gauge('ovnkeeper_last_check_timestamp_seconds', 'When the last check ended.', last && last.at / 1000),
    gauge(
      'ovnkeeper_check_skipped',
      'Whether a check could not run in full.',
      skipped &&
        checkNames
          .filter((check) => check !== 'drift')
          .map((check) => ({
            labels: { check },
            value: Number(skipped.some((each) => each.check === check)),
          })),
    ),
    gauge(
      'ovnkeeper_northd_lag',
      'Generations that ovn-northd has yet to carry to the southbound database.',
      readings?.northdLag,
    ),
    gauge(
      'ovnkeeper_agent_up',
      "Whether one of OVN's agents is alive, as of the last ping.",
      readings?.agents.map(({ alive, ...labels }) => ({ labels, value: Number(alive) })),
    ),
    gauge(
      'ovnkeeper_gateway_routers',
      'Routers that a live gateway chassis serves, or stands by for.',
      readings?.gateways.flatMap((load) =>
        (['active', 'standby'] as const).map((state) => ({
          labels: { host: load.host, state },
          value: load[state],
        })),
      ),
    ),
    gauge(
      'ovnkeeper_ovsdb_member_up',
      "Whether a listed server of OVN's databases is in service.",
      readings?.members.map(({ up, ...labels }) => ({ labels, value: Number(up) })),
    ),
    gauge(
      'ovnkeeper_certificate_expiry_timestamp_seconds',
      'When a certificate of the settings, or of an OVSDB server, ends.',
      readings?.certificates.map(({ source, end }) => ({ labels: { source }, value: end.getTime() / 1000 })),
    ),
  ];
}
