export { GatewayAdmin, type GatewayAdminOptions } from './admin/gateway-admin.js';
export type { GatewayLoad } from './admin/gateway-load.js';
export type { GatewayView, RouterGateway } from './admin/gateway-view.js';
export { GatewayRequestError, type MemberEdit } from './admin/member-edits.js';
export type { MoveOptions, MoveReport } from './admin/paced-moves.js';
export type { GatewayPlan, GroupChange, OtherHolder } from './admin/plan.js';
export { viewFromOvn } from './admin/view-from-ovn.js';
export { GroupKeeper, type GroupKeeperOptions, type GroupUpdate } from './group-keeper.js';
export { followPlacement } from '../projection/ha-groups/southbound-placement.js';
export { isMost } from '../projection/ha-groups/awaited-chassis.js';
export {
  planSegmentHosts,
  syncSegmentHosts,
  type SegmentHostChange,
  type SegmentHostOptions,
} from '../repairs/segment-hosts.js';
/** @internal */
export { isGatewayPort, routerIdOf } from '../projection/ha-groups/group-rows.js';
