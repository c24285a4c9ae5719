import { execFile, spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { accessSync, constants, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '@ovnkeeper/oslo-config';

const TIMEOUT_MS = 30_000;

/** By bit number. haproxy starts as root, binds port 80, drops to its own user and is signalled there. */
const CAPABILITIES = {
  CAP_DAC_OVERRIDE: 1,
  CAP_KILL: 5,
  CAP_SETGID: 6,
  CAP_SETUID: 7,
  CAP_NET_BIND_SERVICE: 10,
  CAP_NET_ADMIN: 12,
  CAP_SYS_ADMIN: 21,
};

/** Leaving user 0 clears every set of capabilities but the inheritable one, and no program may regain any. */
const FOR_GOOD = ['--no-new-privs', '--inh-caps=-all', '--'];

interface SpawnOptions {
  stdio: StdioOptions;
  env: Environment;
  cwd: string;
  /** Its user and group. Without one it starts as root, to change them by itself. */
  id?: number;
}

/** Runs the host's programs as root, with no shell and none of the agent's environment. */
export class Programs {
  readonly #path: string;

  constructor(searchPath = '/usr/local/bin:/usr/bin:/bin') {
    this.#path = `${searchPath}:/usr/local/sbin:/usr/sbin:/sbin`;
  }

  /** Throws one error that names every missing program and capability. */
  check(others: readonly string[] = []): void {
    const programs = ['ip', 'haproxy', 'getent', 'setpriv', ...others].filter(
      (name) => !this.#isInstalled(name),
    );
    const capabilities = missingCapabilities();
    const problems = [
      programs.length > 0 && `these programs are not installed: ${programs.join(', ')}`,
      capabilities.length > 0 && `run it as root, or with these capabilities: ${capabilities.join(', ')}`,
    ].filter(Boolean);
    if (problems.length > 0) throw new Error(`the agent cannot work here: ${problems.join('; ')}`);
  }

  /** Returns the program's output. If it fails, the error holds what it said. */
  run(program: string, args: readonly string[], input = '', gid?: number): Promise<string> {
    const options = {
      uid: 0,
      gid,
      env: { PATH: this.#path },
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
    } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(program, args, options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const reason = error.killed ? 'timed out' : stderr.trim() || `status ${error.code ?? error.signal}`;
        reject(new Error(`${program} ${args.join(' ')}: ${reason}`));
      });
      // A program that ends without reading its input reports that through its status.
      child.stdin?.on('error', () => {}).end(input);
    });
  }

  async runIn(namespace: string, program: string, args: readonly string[]): Promise<string> {
    if (!this.#isInstalled(program)) throw new Error(`${program} is not installed`);
    return this.run('ip', ['netns', 'exec', namespace, 'setpriv', ...FOR_GOOD, program, ...args]);
  }

  /** The program gets no terminal, and none of the terminal's signals. */
  spawn(command: readonly string[], { stdio, env, cwd, id }: SpawnOptions): ChildProcess {
    const user = id === undefined ? [] : [`--reuid=${id}`, `--regid=${id}`, '--clear-groups'];
    const options = { uid: 0, cwd, env: { ...env, PATH: this.#path }, detached: true, stdio };
    return spawn('setpriv', [...user, ...FOR_GOOD, ...command], options);
  }

  #isInstalled(program: string): boolean {
    return this.#path.split(':').some((directory) => {
      try {
        accessSync(join(directory, program), constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
  }
}

function missingCapabilities(): string[] {
  const [, hex = '0'] = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8')) ?? [];
  const held = BigInt(`0x${hex}`);
  return Object.entries(CAPABILITIES).flatMap(([name, bit]) => (held & (1n << BigInt(bit)) ? [] : name));
}
