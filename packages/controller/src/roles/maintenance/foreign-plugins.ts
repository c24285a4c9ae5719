export { foreignPlugins } from '@ovnkeeper/neutron';
