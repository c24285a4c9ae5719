// A copy of a cloud is judged as of the moment when it was saved, or all its agents would seem dead.
import type { Settings } from './settings.js';

/** @internal */
export interface Saved {
  /** When SQL and OVN were saved, in ms since the epoch. Separate backups are of separate moments. */
  readonly sqlAt: number;
  readonly ovnAt: number;
  /** Those of the host that saved it, if they are known. */
  readonly hostResolvers?: readonly string[] | undefined;
}

/** As a symbol it survives a spread, and stays out of JSON. */
const SAVED = Symbol.for('ovnkeeper.saved');
type Marked = Settings & { readonly [SAVED]?: Saved };

/** @internal */
export function asSaved(settings: Settings, saved: Saved): Settings {
  const marked: Marked = { ...settings, [SAVED]: saved };
  return marked;
}

/** Undefined for a live cloud. @internal */
export function savedOf(settings: Settings): Saved | undefined {
  return (settings as Marked)[SAVED];
}
