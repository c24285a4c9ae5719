import type { Sources } from '../state/inspector.js';

/** What decides a path, and only OVN knows. */
export interface Live {
  /** The parent that last announced a virtual port's address. */
  virtualParent(portId: string): Promise<string | undefined>;
  isBfdDown(routerPort: string, nextHop: string): Promise<boolean>;
}

export function liveState(sources: Sources): Live {
  return {
    async virtualParent(portId) {
      const sb = await sources.sb();
      const [binding] = await sb.select('Port_Binding', [['logical_port', '==', portId]], ['virtual_parent']);
      return binding?.virtual_parent;
    },
    async isBfdDown(routerPort, nextHop) {
      const nb = await sources.nb();
      const sessions = await nb.select('BFD', [['logical_port', '==', routerPort]], ['dst_ip', 'status']);
      return sessions.some(({ dst_ip, status }) => dst_ip === nextHop && status !== 'up');
    },
  };
}
