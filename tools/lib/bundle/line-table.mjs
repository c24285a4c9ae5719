import { posix } from 'node:path';
import { decode } from '@jridgewell/sourcemap-codec';

/**
 * A source map, cut down to what a stack trace needs and can look up without decoding the rest. Line 0 lists the
 * sources. Line N has `[from column, source, its line]` for each stretch of the chunk's line N. All are JSON.
 */
export function lineTable({ sources, mappings }, folder) {
  const lines = decode(mappings).map((segments) => {
    const stretches = [];
    for (const [column, source, line] of segments) {
      const last = stretches.at(-1);
      if (source !== undefined && (source !== last?.[1] || line + 1 !== last[2]))
        stretches.push([last ? column : 0, source, line + 1]);
    }
    return stretches;
  });
  const paths = sources.map((source) => posix.join(folder, source));
  return [paths, ...lines].map((line) => JSON.stringify(line)).join('\n');
}
