// What may import what. tools/boundaries.mjs enforces it.

/** For each library, the others that it may depend on. A command may depend on any. */
export const MAY_DEPEND_ON = {
  hashring: [],
  keystone: ['trust-store', 'work-queue'],
  'l3-scheduler': [],
  'metadata-proxy': ['trust-store', 'work-queue'],
  'oslo-config': [],
  'oslo-messaging': ['trust-store', 'work-queue'],
  ovsdb: [],
  'private-servers': [],
  testing: ['private-servers'],
  'trust-store': [],
  'work-queue': [],
  'nova-notifier': ['keystone', 'work-queue'],
  ovn: ['ovsdb'],
  'revision-sync': ['ovsdb'],
  service: ['oslo-config'],
  runtime: ['hashring', 'ovsdb', 'revision-sync', 'service', 'work-queue'],
  neutron: ['hashring', 'l3-scheduler', 'oslo-config', 'ovn', 'ovsdb', 'revision-sync', 'trust-store'],
  'metadata-host': ['metadata-proxy', 'oslo-config', 'ovn', 'ovsdb', 'service', 'work-queue', 'trust-store'],
  extensions: ['neutron', 'oslo-config', 'ovn', 'revision-sync'],
  diagnosis: ['extensions', 'l3-scheduler', 'neutron', 'ovn', 'ovsdb', 'revision-sync'],
  rehearsal: ['extensions', 'neutron', 'oslo-config', 'ovsdb', 'private-servers'],
  controller: [
    'diagnosis',
    'hashring',
    'keystone',
    'l3-scheduler',
    'neutron',
    'nova-notifier',
    'oslo-config',
    'oslo-messaging',
    'ovn',
    'ovsdb',
    'revision-sync',
    'runtime',
    'service',
    'work-queue',
  ],
};

/**
 * Folders of `src`, lowest first. Each imports only from those before it.
 * In every package, listed here or not, no folders import each other in a circle.
 */
export const LAYERS = {
  neutron: [
    'settings',
    'releases',
    'db',
    'resources',
    'store',
    'extension',
    'projection/ha-groups',
    'projection/security',
    'projection/switching',
    'projection/routing',
    'repairs',
    'agents',
    'gateways',
    'sync',
  ],
};

/** Folders that each hold one role. No other folder imports a role, so neither does another role, nor the runtime. */
export const ROLES = 'packages/controller/src/roles';

/** The only folder that writes SQL. */
export const SQL_WRITER = 'packages/neutron/src/store';

/** Libraries that reach SQL only through neutron's functions. */
export const BUILD_NO_QUERIES = ['controller'];
