import { routing } from '../projection/routing/index.js';
import { security } from '../projection/security/index.js';
import { switching } from '../projection/switching/index.js';
import type { Extension } from '../extension/extension.js';

/** A table's parent must be defined by the same extension or an earlier one. */
export const builtIn: readonly Extension[] = [switching, security, routing];
