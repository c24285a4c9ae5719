import { routing } from '../projection/routing/index.js';
import { security } from '../projection/security/index.js';
import { switching } from '../projection/switching/index.js';
import type { Area } from '../extension/extension.js';

/** A table's parent must be defined by the same area or an earlier one. */
export const areas: readonly Area[] = [switching, security, routing];
