import { DatabaseError } from '@ovnkeeper/neutron';
import type { Session } from './session.js';

/** Whether SQL has a schema that is not known. If so, it says why, and what the command must do without. */
export async function hasUnknownSchema(session: Session, missing: string): Promise<boolean> {
  try {
    await session.db();
    return false;
  } catch (error) {
    if (!(error instanceof DatabaseError) || error.reason !== 'schema') throw error;
    session.note(`Showing only what OVN knows: ${session.describe(error)}`);
    session.note(missing);
    return true;
  }
}
