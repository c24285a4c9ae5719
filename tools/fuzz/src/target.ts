import type { Random } from './random.js';

export interface Target {
  /** Inputs as they are before mutation. Each must be accepted, or the run would test only the first check. */
  readonly valid: readonly Buffer[];
  generate(random: Random): Buffer;
  /** `scratchFile` may be overwritten. */
  parse(input: Buffer, scratchFile: string): unknown;
  /** Whether the parser meant to throw this. */
  isOwnError(error: Error): boolean;
}

/** The URL of a module that a package does not export. */
export function inside(packageName: string, file: string): string {
  return new URL(file, import.meta.resolve(packageName)).href;
}

/** For parsers that throw plain errors. Node's own have a code. */
export function isPlainError(error: Error): boolean {
  return error.constructor === Error && !('code' in error);
}
