import { inGroup } from '@ovnkeeper/oslo-config';

/** What upstream has no option for. */
export const ovnkeeperOptions = inGroup('ovnkeeper', {});
