import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { certificateFiles, ovnEndpoint, type Settings } from '@ovnkeeper/neutron';
import { listRemotes, messageOf, serverCertificateEnd } from '@ovnkeeper/ovsdb';
import type { Finding, Skipped } from '../finding.js';
import { counted } from '../words.js';
import { SERVER_TIMEOUT_MS } from './clusters.js';
import type { Readings } from './readings.js';

const DAY_MS = 86_400_000;
const RENEW =
  'Renew it. ovnkeeper reads the files anew for each connection; other programs may need a restart.';

/** The certificates that the settings name, and those that OVN's servers present. */
export async function certificateFindings(
  settings: Settings,
  readings: Readings,
  skipped: Skipped[],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const report = (code: string, source: string, message: string, advice = RENEW): void =>
    void findings.push({
      code,
      severity: code === 'certificate-expired' ? 'critical' : 'warning',
      resource: `certificate:${source}`,
      message,
      advice,
    });
  const judge = (source: string, what: string, end: Date | undefined): void => {
    if (!end) return;
    readings.certificates.push({ source, end });
    const [daysLeft, date] = [(end.getTime() - Date.now()) / DAY_MS, end.toISOString().slice(0, 10)];
    if (daysLeft <= 0) report('certificate-expired', source, `${what} ended on ${date}`);
    else if (daysLeft < settings.ovnkeeper.certificate_warning_days)
      report(
        'certificate-expiring',
        source,
        `${what} ends on ${date}, within ${counted(Math.ceil(daysLeft), 'day')}`,
      );
  };

  const files = new Map((await certificateFiles(settings)).toReversed().map((entry) => [entry.file, entry]));
  for (const { option, file, isAuthority } of files.values()) {
    const what = `the certificate ${file} (${option})`;
    await endOfFile(file, isAuthority).then(
      (end) => judge(file, what, end),
      (error: unknown) =>
        report(
          'certificate-unreadable',
          file,
          `${what} cannot be read: ${messageOf(error)}`,
          "Correct the option, or the file's owner.",
        ),
    );
  }
  const servers = (['nb', 'sb'] as const).flatMap((side) => {
    const { remotes, tls } = ovnEndpoint(settings, side);
    return listRemotes(remotes).map(async (remote) => {
      const what = `a certificate that ${remote} presents`;
      try {
        judge(remote, what, await serverCertificateEnd(remote, tls, AbortSignal.timeout(SERVER_TIMEOUT_MS)));
      } catch (error) {
        const hasEnded = (error as { cause?: { code?: string } }).cause?.code === 'CERT_HAS_EXPIRED';
        if (hasEnded) report('certificate-expired', remote, `${what} has ended`);
        else
          skipped.push({
            check: 'certificates',
            reason: `that of ${remote} was not seen: ${messageOf(error)}`,
          });
      }
    });
  });
  await Promise.all(servers);
  return findings;
}

/** A chain ends with its first certificate to end. A bundle of authorities often keeps old ones, and ends with its last. */
async function endOfFile(file: string, isAuthority: boolean): Promise<Date | undefined> {
  const text = await readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (isAuthority && error.code === 'EISDIR') return undefined;
    throw error;
  });
  if (text === undefined) return undefined;
  const blocks =
    text.match(/-----BEGIN (TRUSTED )?CERTIFICATE-----[^-]+-----END (TRUSTED )?CERTIFICATE-----/g) ?? [];
  if (blocks.length === 0) throw new Error('it holds no certificate');
  const ends = blocks.map((block) => Date.parse(new X509Certificate(block).validTo));
  return new Date(isAuthority ? Math.max(...ends) : Math.min(...ends));
}
