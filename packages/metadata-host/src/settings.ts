import { isIPv6 } from 'node:net';
import type { NovaOptions } from '@ovnkeeper/metadata-proxy';
import { ConfigError, loadConfig, type Config, type Environment, type Values } from '@ovnkeeper/oslo-config';
import type { ConnectOptions, TlsOptions } from '@ovnkeeper/ovsdb';
import { requestsBundle } from '@ovnkeeper/trust-store';
import { metadataAgentOptions } from './options.js';

export type MetadataAgentSettings = Values<typeof metadataAgentOptions>;

/** Without `--config-file` among `args`, it looks where Neutron's metadata agent does. */
export function loadAgentConfig(source: {
  args: readonly string[];
  env?: Environment;
  /** Hears of lines that are valid, but probably not what was meant. */
  warn?: (message: string) => void;
}): Promise<Config<typeof metadataAgentOptions>> {
  const search = { project: 'neutron', program: 'neutron-ovn-metadata-agent' };
  return loadConfig({ ...source, options: metadataAgentOptions, search });
}

/** Which of Neutron's two agents this one stands in for. */
export type Flavour = 'metadata' | 'neutron';

export function flavourOf({ agent }: MetadataAgentSettings): Flavour {
  const others = agent.extensions.filter((name) => name !== 'metadata' && name !== '');
  if (others.length > 0) {
    throw new ConfigError(
      `[agent] extensions: only metadata is supported, not ${others.join(', ')}; ` +
        'keep neutron-ovn-agent on a host that needs more',
    );
  }
  return agent.extensions.includes('metadata') ? 'neutron' : 'metadata';
}

export function southboundConnection({ ovn }: MetadataAgentSettings): ConnectOptions {
  const files = {
    keyFile: ovn.ovn_sb_private_key,
    certFile: ovn.ovn_sb_certificate,
    caFile: ovn.ovn_sb_ca_cert,
  };
  return {
    remotes: ovn.ovn_sb_connection,
    tls: tlsFor(
      ovn.ovn_sb_connection,
      files,
      '[ovn] ovn_sb_private_key, ovn_sb_certificate and ovn_sb_ca_cert',
    ),
    leaderOnly: false,
    timeoutMs: ovn.ovsdb_connection_timeout * 1000,
    probeIntervalMs: ovn.ovsdb_probe_interval,
  };
}

const DEFAULT_VSWITCH_REMOTE = {
  metadata: 'unix:/usr/local/var/run/openvswitch/db.sock',
  neutron: 'tcp:127.0.0.1:6640',
};

export function vswitchConnection(settings: MetadataAgentSettings): ConnectOptions {
  const { ovs, ovn } = settings;
  const { ssl_key_file: keyFile = '', ssl_cert_file: certFile = '', ssl_ca_cert_file: caFile = '' } = ovs;
  const remotes = [ovs.ovsdb_connection || DEFAULT_VSWITCH_REMOTE[flavourOf(settings)]];
  return {
    remotes,
    tls: tlsFor(
      remotes,
      { keyFile, certFile, caFile },
      '[ovs] ssl_key_file, ssl_cert_file and ssl_ca_cert_file',
    ),
    timeoutMs: ovs.ovsdb_connection_timeout * 1000,
    probeIntervalMs: ovn.ovsdb_probe_interval,
  };
}

function tlsFor(remotes: readonly string[], files: TlsOptions, optionNames: string): TlsOptions | undefined {
  if (!remotes.some((remote) => remote.startsWith('ssl:'))) return undefined;
  if (files.keyFile && files.certFile && files.caFile) return files;
  throw new ConfigError(`an ssl: remote needs ${optionNames}`);
}

export function novaOptions(
  { DEFAULT: general, metadata_haproxy }: MetadataAgentSettings,
  env: Environment = {},
): NovaOptions {
  const {
    nova_metadata_protocol: scheme,
    nova_metadata_host: host,
    nova_metadata_insecure: insecure,
  } = general;
  const url = `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${general.nova_metadata_port}`;
  if (/[/@?#]/.test(host) || !URL.canParse(url)) {
    throw new ConfigError(
      '[DEFAULT] nova_metadata_host must be a host name or an IP address, and nothing more',
    );
  }
  const caFile = insecure ? undefined : general.auth_ca_cert || requestsBundle(env);
  const { nova_client_cert: certFile, nova_client_priv_key: keyFile } = general;
  const client = certFile && keyFile ? { certFile, keyFile } : {};
  return {
    url,
    sharedSecret: general.metadata_proxy_shared_secret,
    tls: scheme === 'https' ? { insecure, caFile, ...client } : undefined,
    timeoutMs: Math.max(60, metadata_haproxy.timeout_server) * 1000,
  };
}
