import { readFile, rm, writeFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import {
  call,
  output,
  OvsdbAccess,
  waitFor,
  type OvsdbContents,
  type Process,
  type Sandbox,
} from '@ovnkeeper/testing';

/** A member of a cluster, or a relay. Stop it through `process`, and start it again with `resume`. */
export class OvsdbNode extends OvsdbAccess {
  readonly controlSocket: string;
  process: Process | undefined;
  readonly #sandbox: Sandbox;
  readonly #args: readonly string[];

  constructor(sandbox: Sandbox, stem: string, args: readonly string[]) {
    super(`unix:${stem}.sock`);
    this.controlSocket = `${stem}.ctl`;
    this.#sandbox = sandbox;
    this.#args = args;
  }

  /** Does not wait, since a member is of no use until a majority runs. See `whenConnected`. */
  resume(): void {
    this.forgetSchema();
    this.process = this.#sandbox.spawn(
      'ovsdb-server',
      [...this.#args, `--remote=p${this.remote}`, `--unixctl=${this.controlSocket}`],
      { env: { OVS_RUNDIR: this.#sandbox.directory } },
    );
  }

  async status(): Promise<{ connected: boolean; leader: boolean }> {
    const select = {
      op: 'select',
      table: 'Database',
      where: [['name', '!=', '_Server']],
      columns: ['connected', 'leader'],
    };
    type Reply = { rows: { connected: boolean; leader: boolean }[] }[];
    const [result] = await call<Reply>(this.remote, 'transact', ['_Server', select]);
    return result?.rows[0] ?? { connected: false, leader: false };
  }

  async whenConnected(): Promise<void> {
    await waitFor(`${this.remote} to connect`, async () => (await this.status()).connected && this.schema());
  }

  appctl(...args: string[]): Promise<string> {
    return output('ovs-appctl', ['-t', this.controlSocket, ...args]);
  }
}

/** Three private Raft members, all on Unix sockets. */
export class OvsdbCluster {
  readonly members: readonly OvsdbNode[];
  /** All members, as a config file would list them. */
  readonly remotes: string;
  readonly #stems: readonly string[];

  private constructor(sandbox: Sandbox) {
    this.#stems = [1, 2, 3].map(() => sandbox.freshPath('member'));
    this.members = this.#stems.map((stem) => new OvsdbNode(sandbox, stem, [`${stem}.db`]));
    this.remotes = this.members.map(({ remote }) => remote).join(',');
  }

  static async start(sandbox: Sandbox, contents: OvsdbContents): Promise<OvsdbCluster> {
    const cluster = new OvsdbCluster(sandbox);
    await cluster.rebuild(contents);
    return cluster;
  }

  /** Wipes every member and forms a new cluster, with a new id, at the same addresses. */
  async rebuild(contents: OvsdbContents): Promise<void> {
    for (const member of this.members) await member.process?.stop('SIGKILL');
    for (const stem of this.#stems) await rm(`${stem}.db`, { force: true });

    const [founder = '', ...joiners] = this.#stems;
    const seed = 'schema' in contents ? contents.schema : await unpacked(contents.file, `${founder}.seed`);
    await output('ovsdb-tool', ['create-cluster', `${founder}.db`, seed, `unix:${founder}.raft`]);
    const name = (await output('ovsdb-tool', ['db-name', `${founder}.db`])).trim();
    for (const stem of joiners) {
      await output('ovsdb-tool', [
        'join-cluster',
        `${stem}.db`,
        name,
        `unix:${stem}.raft`,
        `unix:${founder}.raft`,
      ]);
    }
    for (const member of this.members) {
      member.resume();
      await member.whenConnected();
    }
  }

  /** Waits until a running member leads. */
  leader(): Promise<OvsdbNode> {
    return waitFor('a leader', async () => {
      for (const member of this.members.filter(({ process }) => process?.running)) {
        const { connected, leader } = await member.status();
        if (connected && leader) return member;
      }
      return undefined;
    });
  }

  async followers(): Promise<OvsdbNode[]> {
    const leader = await this.leader();
    return this.members.filter((member) => member !== leader);
  }

  /** An orderly handover, as before a snapshot. Returns the new leader. */
  async transferLeadership(): Promise<OvsdbNode> {
    const old = await this.leader();
    return waitFor('another member to lead', async () => {
      const leader = await this.leader();
      if (leader !== old) return leader;
      await old.appctl('cluster/failure-test', 'transfer-leadership');
      return undefined;
    });
  }

  /** Returns the member that was killed. */
  async killLeader(): Promise<OvsdbNode> {
    const leader = await this.leader();
    await leader.process?.stop('SIGKILL');
    return leader;
  }
}

export async function startRelay(
  sandbox: Sandbox,
  database: string,
  remotes: string,
  args: readonly string[] = [],
): Promise<OvsdbNode> {
  const relay = new OvsdbNode(sandbox, sandbox.freshPath('relay'), [`relay:${database}:${remotes}`, ...args]);
  relay.resume();
  await relay.whenConnected();
  return relay;
}

async function unpacked(file: string, copy: string): Promise<string> {
  const bytes = await readFile(file);
  await writeFile(copy, file.endsWith('.gz') ? gunzipSync(bytes) : bytes);
  return copy;
}
