import { routing } from '../routing/index.js';
import { security } from '../security/index.js';
import { switching } from '../switching/index.js';
import type { Area } from './area.js';

/** A table's parent must be defined by the same area or an earlier one. */
export const areas: readonly Area[] = [switching, security, routing];
