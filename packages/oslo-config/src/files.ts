import { isUtf8 } from 'node:buffer';
import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { ConfigError } from './errors.js';
import { LINE_END, parseIni, type IniFile } from './ini.js';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Location {
  readonly kind: 'file' | 'dir';
  readonly path: string;
}

/** Where to look when the command line names no file, or no directory. */
export interface Search {
  /** `neutron` finds neutron.conf and neutron.conf.d in ~/.neutron, ~, /etc/neutron or /etc. */
  readonly project: string;
  /** Finds `<program>.conf` and `<program>.conf.d` in the same places. */
  readonly program: string;
  /** Read in place of the two files that a search would find. */
  readonly files?: readonly string[];
}

export interface Surroundings {
  readonly env: Environment;
  readonly cwd: string;
}

/** The default files and directories come first, so that what was named overrides them. */
export function withDefaultLocations(
  named: readonly Location[],
  search: Search,
  env: Environment,
): Location[] {
  const { project, program } = search;
  const home = homeFolder(env);
  const snaps = [env.SNAP_COMMON, env.SNAP].flatMap((root) => (root ? [join(root, 'etc', project)] : []));
  const folders = [join(home, `.${project}`), home, join('/etc', project), '/etc', ...snaps];
  const find = (suffix: string): string[] =>
    [...new Set([project, program])].flatMap(
      (name) => folders.map((folder) => join(folder, name + suffix)).find(existsSync) ?? [],
    );

  const files = named.some(({ kind }) => kind === 'file') ? [] : (search.files ?? find('.conf'));
  const dirs = named.some(({ kind }) => kind === 'dir') ? [] : find('.conf.d');
  return [
    ...files.map((path): Location => ({ kind: 'file', path })),
    ...dirs.map((path): Location => ({ kind: 'dir', path })),
    ...named,
  ];
}

export async function readLocations(locations: readonly Location[], where: Surroundings): Promise<IniFile[]> {
  const files: IniFile[] = [];
  for (const { kind, path: typed } of locations) {
    const path = resolve(where.cwd, expandHome(typed, where.env));
    for (const file of kind === 'file' ? [path] : await listConfigFiles(path)) {
      files.push(parseIni(file, await readText(file)));
    }
  }
  return files;
}

/** Only UTF-8, as for Neutron. A guess at another encoding could change a password without a word. */
export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw unreadable(path, cause);
  });
  const text = new TextDecoder().decode(bytes);
  if (isUtf8(bytes) && !bytes.includes(0)) return text;
  const line = text.split(LINE_END).findIndex((each) => each.includes('\uFFFD') || each.includes('\0')) + 1;
  throw new ConfigError('this is not UTF-8 text; save the file as UTF-8', {
    origin: { kind: 'file', path, line },
  });
}

export function expandHome(path: string, env: Environment): string {
  return path === '~' || path.startsWith('~/') ? join(homeFolder(env), path.slice(1)) : path;
}

function homeFolder(env: Environment): string {
  if (env.HOME) return env.HOME;
  try {
    return homedir();
  } catch {
    return '/nonexistent'; // A container's user may have no entry in /etc/passwd.
  }
}

async function listConfigFiles(dir: string): Promise<string[]> {
  const names = await readdir(dir).catch((cause: unknown) => {
    throw unreadable(dir, cause);
  });
  const paths = names
    .filter((name) => name.endsWith('.conf') && !name.startsWith('.'))
    .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    .map((name) => join(dir, name));
  // A dangling link stays in the list, so that reading it says what is missing.
  const kinds = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return paths.filter((_, index) => !kinds[index]?.isDirectory());
}

const reasons: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist',
  EACCES: 'permission denied',
  EISDIR: 'it is a directory, not a file',
  ENOTDIR: 'it is not a directory',
};

function unreadable(path: string, cause: unknown): ConfigError {
  const { code = '', message } = cause as NodeJS.ErrnoException;
  return new ConfigError(`cannot read ${path}: ${reasons[code] ?? message}`, { cause });
}
