/**
 * What differs between releases in the rows that they write, with the oldest release's values. Projections ask for
 * these, never for a release's name.
 */
export const oldestTraits = {
  // Switching

  /** Localnet ports and subports have `tag_request`, and not `tag` alone. */
  tagRequest: false,
};

export type Traits = Readonly<typeof oldestTraits>;
