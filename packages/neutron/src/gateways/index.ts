export {
  planSegmentHosts,
  syncSegmentHosts,
  type SegmentHostChange,
  type SegmentHostOptions,
} from './segment-hosts.js';
