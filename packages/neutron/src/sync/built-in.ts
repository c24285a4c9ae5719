import type { Extension } from '../extension/extension.js';
import { haGroups } from '../projection/ha-groups/index.js';
import { routing } from '../projection/routing/index.js';
import { security } from '../projection/security/index.js';
import { switching } from '../projection/switching/index.js';

export const builtIn: readonly Extension[] = [switching, security, routing, haGroups];
