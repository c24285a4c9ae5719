import { existsSync } from 'node:fs';
import type { Overrides, TestServer } from '@ovnkeeper/testbed';
import { holdsLock, until, type Stack } from './stack.js';

const HOSTS = ['controller1', 'controller2'];

/** An `ovnkeeper-server` on each of two hosts. A journal's name stands for a file on each. */
export class Controllers {
  readonly #stack: Stack;
  readonly #servers = new Map<string, TestServer>();

  constructor(stack: Stack) {
    this.#stack = stack;
  }

  /** One by one, as the manual has it. */
  async restart(roles: string, journal?: string, options: Overrides = {}): Promise<void> {
    for (const host of HOSTS) {
      await this.#stop(host);
      const own: Overrides = { ...options, 'DEFAULT.host': host };
      if (journal) own['ovnkeeper.heal_journal'] = this.#file(journal, host);
      this.#servers.set(host, await this.#stack.startServer(own, '--role', roles));
    }
  }

  async stop(): Promise<void> {
    for (const host of HOSTS) await this.#stop(host);
  }

  async undo(journal: string): Promise<void> {
    for (const file of HOSTS.map((host) => this.#file(journal, host)).filter(existsSync)) {
      const { status, stdout, stderr } = await this.#stack.sync('undo', file);
      if (status !== 0) throw new Error(`The undo exited ${status}:\n${stdout}\n${stderr}`);
    }
  }

  async logged(text: string): Promise<void> {
    await until(text, () => [...this.#servers.values()].some(({ process }) => process.stderr.includes(text)));
  }

  async holdLock(): Promise<boolean> {
    return (await Promise.all([...this.#servers.values()].map(holdsLock))).includes(true);
  }

  /** The group of each row that they have in `ovn_hash_ring`. */
  async ringGroups(): Promise<string[]> {
    const query = "SELECT group_name FROM ovn_hash_ring WHERE hostname LIKE '%:ovnkeeper' OR hostname IN (?)";
    const rows = await this.#stack.neutron.sql.query<{ group_name: string }>(query, [HOSTS]);
    return rows.map((row) => row.group_name).sort();
  }

  async #stop(host: string): Promise<void> {
    const ended = await this.#servers.get(host)?.process.stop();
    this.#servers.delete(host);
    if (ended && ended.status !== 0) throw new Error(`The server exited ${ended.status}: ${ended.stderr}`);
  }

  #file(journal: string, host: string): string {
    return this.#stack.sandbox.path(`${journal}-${host}.jsonl`);
  }
}
