import type { Extension, Settings } from '@ovnkeeper/neutron';
import { bgp } from './bgp/index.js';
import { evpn } from './evpn/index.js';
import { firewall } from './firewall/index.js';
import { octavia } from './octavia/index.js';
import { tapMirror } from './tap-mirror/index.js';
import { pluginsBeyond, unknownPlugins } from './unknown-plugins/index.js';

const known = [firewall, tapMirror, evpn, bgp, octavia];

/** The plugins in `service_plugins` whose rows no shipped extension checks. */
export const uncheckedPlugins = (settings: Settings): string[] => pluginsBeyond(known, settings);

/** Each switches itself on by `service_plugins`, so all can always be given. */
export const shippedExtensions: readonly Extension[] = [...known, unknownPlugins(known)];
