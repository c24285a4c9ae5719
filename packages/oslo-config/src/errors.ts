/** Where a value came from. */
export type Origin =
  | { readonly kind: 'default' }
  | { readonly kind: 'file'; readonly path: string; readonly line: number }
  | { readonly kind: 'environment'; readonly variable: string }
  | { readonly kind: 'flag'; readonly flag: string };

/** `neutron.conf:12`, `$OS_OVN__DNS_SERVERS`, `--debug` or `default`. */
export function describeOrigin(origin: Origin): string {
  switch (origin.kind) {
    case 'default':
      return 'default';
    case 'file':
      return `${origin.path}:${origin.line}`;
    case 'environment':
      return `$${origin.variable}`;
    case 'flag':
      return origin.flag;
  }
}

/** The configuration cannot be used. The message is one line, and never holds a secret. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly origin: Origin | undefined;

  constructor(problem: string, options: { origin?: Origin; cause?: unknown } = {}) {
    const { origin } = options;
    super(origin && origin.kind !== 'default' ? `${describeOrigin(origin)}: ${problem}` : problem, options);
    this.origin = origin;
  }
}

/** What is wrong with a value, in words that do not repeat it. The caller adds option and origin. */
export class InvalidValue extends Error {}
