export * from './agents/index.js';
export * from './db/index.js';
export * from './extension/index.js';
export * from './gateways/index.js';
export * from './releases/index.js';
export * from './resources/index.js';
export * from './settings/index.js';
export * from './store/index.js';
export * from './sync/index.js';
export { planMetadataPorts } from './repairs/metadata-ports.js';
export { priority as aclPriority } from './projection/security/acl.js';
export { DROP_GROUP, portGroupName } from './projection/security/names.js';
/** @internal */
export { protocolNumber } from './projection/security/acl-match.js';
/** @internal */
export { idInName, PVLAN_DROP_GROUP } from './projection/security/names.js';
/** @internal */
export { namesKind, unitsNamed } from './sync/named-units.js';
/** @internal */
export { describeRule, ruleChanges } from './sync/rule-changes.js';
/** @internal */
export { disablesDhcp } from './projection/switching/extra-dhcp-options.js';
/** @internal */
export { deviceOwner } from './resources/names.js';
/** @internal */
export { hostResolversOf } from './sync/host-resolvers.js';
/** @internal */
export { readableTables } from './sync/readable-tables.js';
/** @internal */
export { inSnapshot } from './db/transactions.js';
