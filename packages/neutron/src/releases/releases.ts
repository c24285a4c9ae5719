// Which releases write to a cloud, and what that makes right.
import { Choice, keep, keepIf } from '@ovnkeeper/revision-sync';
import type { Settings } from '../settings/index.js';
import type { Release } from './release.js';
import type { Flag } from './traits.js';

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
  /** Undefined once the older writers are known to be gone. */
  readonly whyNotConvert: string | undefined;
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

/** For a form of several fields or rows: the release whose form is there, or else the target. */
export function writerOf(
  { target, writers, earlier }: Releases,
  isPresent: (writer: Writer) => boolean,
): Writer {
  if (writers.length + earlier.length === 1 || isPresent(target)) return target;
  return writers.find(isPresent) ?? earlier.findLast(isPresent) ?? target;
}

/** The same cloud, for what upstream's tasks convert. New code relies on that, so only a possible writer's form is right. */
export function running(releases: Releases): Releases {
  return releases.earlier.length === 0 ? releases : { ...releases, earlier: [] };
}

type Wanted<Value> = Value | undefined | Choice<Value>;

/**
 * A field's value: any possible writer's or earlier release's is right, and otherwise the target's is written.
 * On a cloud of one release it is just that release's value.
 */
export function asWritten<Value>(releases: Releases, form: (writer: Writer) => Wanted<Value>): Wanted<Value> {
  if (releases.writers.length + releases.earlier.length === 1) return form(releases.target);
  const forms = formsOf(releases, form);
  if (forms.length === 1) return forms[0];
  const preferred = (each: Wanted<Value>): Value | undefined =>
    each instanceof Choice ? each.preferred : each;
  return keepIf<Value>(
    (present) =>
      forms.some((each) => preferred(each) === present || (each instanceof Choice && each.accepts(present))),
    preferred(forms[0]),
  );
}

/** A key that came with a trait. Where no writer has that, the key is an operator's or a backport's, and stays. */
export function since<Value>(
  releases: Releases,
  trait: Flag,
  value: (writer: Writer) => Wanted<Value>,
): Wanted<Value> {
  if (!releases.writers.some(({ traits }) => traits[trait])) return keep<Value>();
  return asWritten(releases, (writer) => (writer.traits[trait] ? value(writer) : undefined));
}
