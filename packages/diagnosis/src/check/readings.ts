/** What the checks saw on their way, for metrics. What was skipped is empty. @internal */
export interface Readings {
  northdLag: number | undefined;
  agents: { host: string; type: string; alive: boolean }[];
  /** For each gateway host, the routers that it serves and those that it stands by for. */
  gateways: { host: string; active: number; standby: number }[];
  members: { database: string; remote: string; up: boolean }[];
  certificates: { source: string; end: Date }[];
}
