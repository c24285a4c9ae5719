import type { Context, NorthboundContents } from '../context.js';

/** A context that a program has made itself watches for no loss. */
export function contentsOf({ contents }: Pick<Context, 'contents'>): NorthboundContents {
  return contents ?? { state: 'sound', replacements: 0 };
}
