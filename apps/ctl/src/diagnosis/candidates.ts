import { LookUpError } from '@ovnkeeper/neutron';
import type { Session } from '../session.js';
import { table } from '../table.js';

const MOST_LISTED = 20;

/** For `catch`. A terminal would break the error's one line in the middle of ids, so there each candidate gets its own. */
export function listCandidates({ terminal: { stderr } }: Session): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof LookUpError) || error.candidates.length === 0 || !stderr.columns) throw error;
    const { candidates } = error;
    const rows = candidates
      .slice(0, MOST_LISTED)
      .map(({ kind, id, name, projectId = '' }) => [`${kind}:${id}`, projectId.slice(0, 8), name]);
    stderr.write(`${table(['CANDIDATE', 'PROJECT', 'NAME'], rows)}\n`);
    throw new Error(
      `${error.message.replace(/(?<=" is ambiguous); give.*/s, '')}: give one of its ${candidates.length} candidates`,
    );
  };
}
