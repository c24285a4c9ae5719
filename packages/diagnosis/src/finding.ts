/** Something that is wrong, or that could not be ruled out. Its texts hold users' names as they are. */
export interface Finding {
  /** Stable, for scripts and alerts, such as `drift`. */
  code: string;
  /** `critical`: traffic is lost now. */
  severity: 'critical' | 'warning';
  /** What it is about, as `KIND:ID`. */
  resource?: string | undefined;
  message: string;
  /** What to do about it. */
  advice: string;
}

/** A check that could not run, or not in full. It has not passed. */
export interface Skipped {
  check: string;
  reason: string;
}
