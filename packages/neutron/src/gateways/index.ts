export {
  planSegmentHosts,
  syncSegmentHosts,
  type SegmentHostChange,
  type SegmentHostOptions,
} from './segment-hosts.js';
export { GatewayAdmin, type GatewayAdminOptions } from './gateway-admin.js';
export type { GatewayLoad, GatewayView, GroupChange, RouterGateway } from './gateway-view.js';
export { GroupKeeper, type GroupKeeperOptions } from './group-keeper.js';
export { GatewayRequestError, type MemberEdit } from './member-edits.js';
export type { MoveOptions, MoveReport } from './paced-moves.js';
