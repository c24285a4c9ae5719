import type { PortEdit } from './edit-ports.js';
import { isBound, type PortState } from '../resources/port-state.js';

/** `entity` has wired the port. If nobody else is still to do so, a bound and enabled port turns ACTIVE. */
export function provisioned(port: PortState, entity = 'L2'): PortEdit {
  const blocks = port.blocks.filter((block) => block !== entity);
  const ready = blocks.length === 0 && isBound(port) && port.admin_state_up;
  return { blocks, status: ready ? 'ACTIVE' : port.status };
}

/** The port is DOWN, and nobody but `entity` can make it ACTIVE again. */
export function unprovisioned(port: PortState, entity = 'L2'): PortEdit {
  return { blocks: [...new Set([...port.blocks, entity])], status: 'DOWN' };
}
