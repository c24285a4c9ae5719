export { did, type Action } from '@ovnkeeper/runtime';
