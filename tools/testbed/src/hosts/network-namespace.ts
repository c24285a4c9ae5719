import { statSync } from 'node:fs';
import { output, run, type Finished } from '@ovnkeeper/testing';
import { assertIsolated } from './isolation.js';

/** A named network namespace inside the isolated run, or the isolated run's own. */
export class NetworkNamespace {
  static readonly outer = new NetworkNamespace(undefined);
  readonly name: string | undefined;

  constructor(name: string | undefined) {
    this.name = name;
  }

  static async create(name: string): Promise<NetworkNamespace> {
    await NetworkNamespace.outer.ip(`netns add ${name}`);
    const namespace = new NetworkNamespace(name);
    await namespace.ip('link set dev lo up');
    return namespace;
  }

  /** The namespace as `ip link ... netns` takes it. */
  get reference(): string {
    return this.name ?? String(process.pid);
  }

  /**
   * The program and arguments that run a command in this namespace. The command starts only after its
   * own process has seen that it is there. Mounts stay shared, unlike under `ip netns exec`.
   */
  command(program: string, args: readonly string[]): [string, string[]] {
    assertIsolated();
    const file = this.name === undefined ? `/proc/${process.pid}/ns/net` : `/run/netns/${this.name}`;
    const check = `[ "$(readlink /proc/self/ns/net)" = "net:[${statSync(file).ino}]" ] && exec "$@"`;
    return ['nsenter', [`--net=${file}`, 'sh', '-c', check, 'sh', program, ...args]];
  }

  /** Runs a command to its end, whatever its status. */
  run(program: string, ...args: string[]): Promise<Finished> {
    return run(...this.command(program, args));
  }

  /** Runs a command and returns its output; throws unless it exits 0. */
  output(program: string, ...args: string[]): Promise<string> {
    return output(...this.command(program, args));
  }

  /** Runs `ip` commands in order. */
  async ip(...commands: string[]): Promise<void> {
    await output(...this.command('ip', ['-batch', '-']), { input: `${commands.join('\n')}\n` });
  }
}
