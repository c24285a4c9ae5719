// Runs a chunk that ../precompile.mjs has made a script of. V8 compiles it anew if the build had another Node.
import { existsSync, readFileSync } from 'node:fs';
import { cachedDataVersionTag } from 'node:v8';
import { Script } from 'node:vm';

export const compiledSuffix = () => `.${process.version}-${process.arch}-${cachedDataVersionTag()}.v8`;

export function runScript(url) {
  const compiled = new URL(url.href + compiledSuffix());
  // Compiled code has no counters for coverage.
  const isUsable = !process.env.NODE_V8_COVERAGE && existsSync(compiled);
  const cachedData = isUsable ? readFileSync(compiled) : undefined;
  return new Script(readFileSync(url, 'utf8'), { filename: url.href, cachedData }).runInThisContext();
}
