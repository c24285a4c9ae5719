// Which releases write to a cloud, and what that makes right.
import { Choice, keepIf } from '@ovnkeeper/revision-sync';
import type { Settings } from '../settings/index.js';
import type { Release } from './release.js';

/** A release, with the cloud's settings as it reads them. */
export interface Writer extends Release {
  readonly settings: Settings;
}

export interface Releases {
  /** The release whose migrations SQL has. The schema is upgraded before any process is. */
  readonly schema: Release;
  /** Those whose code may be running, oldest first. */
  readonly writers: readonly Writer[];
  /** The writer whose forms are written: the latest possible version of the oldest possible release. */
  readonly target: Writer;
  /** Releases that no longer run, but whose rows may remain. Empty while converting. */
  readonly earlier: readonly Writer[];
  /** Old forms are to be replaced, as the operator has asked. */
  readonly isConverting: boolean;
  /** `[ovnkeeper] neutron_release` names the writers. */
  readonly isNamed: boolean;
  /** Why these, for people. */
  readonly reason: string;
}

/** Whether rows may be in a form that passes `test`: that of a possible writer, or of an earlier release. */
export function mayHold({ writers, earlier }: Releases, test: (writer: Writer) => boolean): boolean {
  return writers.some(test) || earlier.some(test);
}

/** The distinct forms that are right, the one to write first. */
export function formsOf<Form>(releases: Releases, form: (writer: Writer) => Form): Form[] {
  const { target, writers, earlier } = releases;
  return [...new Set([target, ...writers, ...earlier].map(form))];
}

/**
 * A field's value: any possible writer's or earlier release's is right, and otherwise the target's is written.
 * On a cloud of one release it is just that release's value.
 */
export function asWritten<Value>(
  releases: Releases,
  form: (writer: Writer) => Value | undefined | Choice<Value>,
): Value | undefined | Choice<Value> {
  const forms = formsOf(releases, form);
  const [first] = forms;
  if (forms.length === 1) return first;
  return keepIf<Value>(
    (present) => forms.some((each) => (each instanceof Choice ? each.accepts(present) : each === present)),
    first instanceof Choice ? first.preferred : first,
  );
}
