/** Makes the recorded cloud `full` look as ML2/OVS would have left it. It has a VXLAN network already. */
export const ovsLeftovers = [
  `UPDATE ml2_port_bindings SET vif_details = '{"port_filter": true, "ovs_hybrid_plug": true, "note": "\\\\u017elu\\\\u0165"}'
   WHERE vif_type = 'ovs' AND host = 'compute1'`,
  `UPDATE ml2_port_bindings SET vif_details = replace(vif_details, 'br-int', 'tbr-1234') WHERE host = 'compute2'`,
  `UPDATE ml2_port_bindings SET profile = '' WHERE port_id IN (SELECT port_id FROM subports)`,
  `INSERT INTO ml2_port_bindings (port_id, host, vif_type, profile, status)
   SELECT min(port_id), 'elsewhere', 'ovs', '{"kept": 1}', 'INACTIVE' FROM subports`,
  // An id that is in Geneve's range too.
  `UPDATE networksegments SET segmentation_id = 2000 WHERE network_type = 'vxlan'`,
  `UPDATE ml2_vxlan_allocations SET vxlan_vni = 2000 WHERE allocated`,
  `UPDATE providerresourceassociations
   SET provider_name = elt(1 + crc32(resource_id) % 5, 'single_node', 'ha', 'dvr', 'dvrha', 'vendor')`,
];
