import { checkCodes, type Finding } from '@ovnkeeper/diagnosis';
import type { Metric } from '@ovnkeeper/service';

/** The codes that the maintenance role's audit reports. The others are the events role's. */
export const AUDIT_CODES = checkCodes.filter((code) => code === 'drift' || code.startsWith('audit-'));

/** Each of `codes` is shown, with 0 if nothing was found. Before the first look, none is. */
export function findingsMetric(codes: readonly string[], findings: readonly Finding[] | undefined): Metric {
  const samples = (findings ? codes : []).flatMap((code) =>
    (['critical', 'warning'] as const).map((severity) => ({
      labels: { code, severity },
      value:
        findings?.filter((finding) => finding.code === code && finding.severity === severity).length ?? 0,
    })),
  );
  return {
    name: 'ovnkeeper_findings',
    help: 'What "ovnkeeper check" would report, without accepted findings.',
    type: 'gauge',
    value: samples,
  };
}
