// The clouds that are measured. Each takes a scale: 1 is the base size, and 10 is ten times that.
import type { Cloud } from '@ovnkeeper/testbed';
import { CloudRows, dotted, type Network, type Port } from './cloud-rows.js';

const TEN_NET = 10 << 24;
/** 198.18.0.0/15 is set aside for benchmarks. */
const BENCHMARK_NET = (198 << 24) + (18 << 16);

export const shapes: Record<
  string,
  { describe(scale: number): string; build(cloud: Builder, scale: number): void }
> = {
  even: {
    describe: (scale) => `${count(10_000, scale)} ports`,
    build: (cloud, scale) => times(200 * scale, () => cloud.usualProject()),
  },
  network: {
    describe: (scale) => `${count(2000, scale)} ports on one network, in one group`,
    build(cloud, scale) {
      const { project, networks, group } = cloud.emptyProject(16);
      times(2000 * scale, (index) => cloud.server(project, networks[0], index, [group]));
    },
  },
  rules: {
    describe: (scale) => `${count(1000, scale)} rules in one group`,
    build(cloud, scale) {
      const { project, group } = cloud.emptyProject(24);
      times(1000 * scale, (index) => cloud.allowPort(project, group, index + 1));
    },
  },
  routes: {
    describe: (scale) => `${count(200, scale)} routes on one router`,
    build(cloud, scale) {
      const { router } = cloud.emptyProject(24);
      const destination = (index: number): string => `${dotted((100 << 24) + (64 << 16) + index * 256)}/24`;
      times(200 * scale, (index) => cloud.rows.route(router, destination(index), '10.1.0.200'));
    },
  },
};

/** The tests' own settings suit a small database only. */
const ROOMY_SERVER = ['--innodb-buffer-pool-size=4G', '--innodb-log-file-size=1G'];

export async function loadShape(
  { sql }: Cloud,
  shape: (typeof shapes)[string],
  scale: number,
): Promise<void> {
  if (scale > 1) {
    await sql.process?.stop();
    await sql.resume(ROOMY_SERVER);
  }
  const cloud = new Builder();
  shape.build(cloud, scale);
  const scripts = cloud.rows.scripts();
  const load = async (): Promise<void> => {
    for (const script of scripts) await sql.load(script);
  };
  await Promise.all([load(), load()]);
}

class Builder {
  readonly rows = new CloudRows();
  readonly #external = this.rows.network(this.#projectId(), 'floating', BENCHMARK_NET, 15, 'physnet1');

  /** Two networks behind a router, and the default group. */
  emptyProject(prefixLength: number): {
    project: string;
    networks: [Network, Network];
    router: string;
    group: string;
  } {
    const project = this.#projectId();
    const networks: [Network, Network] = [
      this.rows.network(project, 'front', TEN_NET + (1 << 16), prefixLength),
      this.rows.network(project, 'back', TEN_NET + (2 << 16), prefixLength),
    ];
    const group = this.rows.securityGroup(project, 'default');
    for (const ethertype of ['IPv4', 'IPv6'])
      this.rows.rule(project, group, { ethertype, remote_group_id: group });
    return { project, networks, group, router: this.rows.router(project, this.#external, networks) };
  }

  /** 50 ports: 40 servers, 5 floating IPs, 3 of the router and 2 for metadata. 3 groups with 13 rules. */
  usualProject(): void {
    const { project, networks, router, group } = this.emptyProject(24);
    const web = this.rows.securityGroup(project, 'web');
    const database = this.rows.securityGroup(project, 'database');
    for (const port of [22, 80, 443, 8080]) this.allowPort(project, web, port);
    this.rows.rule(project, database, {
      protocol: 'tcp',
      port_range_min: 3306,
      port_range_max: 3306,
      remote_group_id: web,
    });
    times(20, (index) => {
      const server = this.server(project, networks[0], index, [group, web]);
      if (index < 5) this.rows.floatingIp(project, this.#external, router, server);
      this.server(project, networks[1], index, [group, database]);
    });
  }

  server(project: string, network: Network, index: number, groups: string[]): Port {
    const instance = { owner: 'compute:nova', deviceId: this.rows.id(), host: `compute${1 + (index % 2)}` };
    return this.rows.port(network, { project, name: `server-${index}`, groups, ...instance });
  }

  allowPort(project: string, group: string, port: number): void {
    this.rows.rule(project, group, { protocol: 'tcp', port_range_min: port, port_range_max: port });
  }

  #projectId(): string {
    return this.rows.id().replaceAll('-', '');
  }
}

function times(howMany: number, action: (index: number) => unknown): void {
  for (let index = 0; index < howMany; index++) action(index);
}

function count(base: number, scale: number): string {
  return Math.ceil(base * scale).toLocaleString('en-US');
}
