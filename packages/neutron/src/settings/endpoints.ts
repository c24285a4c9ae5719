// Where the settings say that the databases are, and the certificates that they name.
import { resolveSqlConnection } from '@ovnkeeper/oslo-config';
import type { TlsOptions } from '@ovnkeeper/ovsdb';
import type { Settings } from './settings.js';

/** @internal */
export function ovnEndpoint(
  { ovn }: Settings,
  side: 'nb' | 'sb',
): { remotes: string | readonly string[]; tls: TlsOptions | undefined } {
  const tls = {
    keyFile: ovn[`ovn_${side}_private_key`],
    certFile: ovn[`ovn_${side}_certificate`],
    caFile: ovn[`ovn_${side}_ca_cert`],
  };
  return { remotes: ovn[`ovn_${side}_connection`], tls: Object.values(tls).some(Boolean) ? tls : undefined };
}

/** Each file of certificates, with its option. An authority's may hold several, of which one must be valid. @internal */
export async function certificateFiles(
  settings: Settings,
): Promise<{ option: string; file: string; isAuthority: boolean }[]> {
  const { ovn, oslo_messaging_rabbit: rabbit } = settings;
  // A bad URL is reported where the database is opened.
  const sql = await resolveSqlConnection(settings.database).catch(() => undefined);
  type Named = readonly [option: string, file: string | undefined];
  const pairs: (readonly [own: Named, authority: Named])[] = [
    ...(['nb', 'sb'] as const).map(
      (side) =>
        [
          [`[ovn] ovn_${side}_certificate`, ovn[`ovn_${side}_certificate`]],
          [`[ovn] ovn_${side}_ca_cert`, ovn[`ovn_${side}_ca_cert`]],
        ] as const,
    ),
    ...(['nova', 'placement', 'ironic'] as const).map(
      (group) =>
        [
          [`[${group}] certfile`, settings[group].certfile],
          [`[${group}] cafile`, settings[group].cafile],
        ] as const,
    ),
    [
      ['[oslo_messaging_rabbit] ssl_cert_file', rabbit.ssl_cert_file],
      ['[oslo_messaging_rabbit] ssl_ca_file', rabbit.ssl_ca_file],
    ],
    [
      ['[database] ssl_cert', sql?.tls?.certFile],
      ['[database] ssl_ca', sql?.tls?.caFile],
    ],
  ];
  return pairs.flatMap((pair) =>
    pair.flatMap(([option, file], at) => (file ? { option, file, isAuthority: at === 1 } : [])),
  );
}
