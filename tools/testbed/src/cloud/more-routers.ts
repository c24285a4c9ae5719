/**
 * SQL that adds routers with a gateway to the `basic` cloud, on a wider subnet of its external network.
 * Their ids sort before any other. A repair then makes their rows in OVN.
 */
export function moreRoutersSql(count: number): string {
  const id = (group: string): string => `CONCAT('00000000-0000-4000-${group}-', LPAD(seq, 12, '0'))`;
  const [router, port, subnet] = [id('8000'), id('9000'), "'00000000-0000-4000-a000-000000000000'"];
  const each = `FROM seq_1_to_${count}`;
  const attributes =
    'INSERT INTO standardattributes (id, resource_type, created_at, updated_at, revision_number)';
  const old = "'2020-01-01', '2020-01-01', 1";
  return `
    SET @network = (SELECT network_id FROM externalnetworks), @base = 1000000;
    ${attributes} VALUES (@base, 'subnets', ${old});
    ${attributes} SELECT @base + 2 * seq, 'routers', ${old} ${each};
    ${attributes} SELECT @base + 2 * seq + 1, 'ports', ${old} ${each};
    INSERT INTO subnets (id, project_id, name, network_id, ip_version, cidr, gateway_ip, enable_dhcp, standard_attr_id)
      VALUES (${subnet}, 'more', 'more', @network, 4, '198.18.0.0/15', '198.18.0.1', 0, @base);
    INSERT INTO ports (id, project_id, name, network_id, mac_address, admin_state_up, status, device_id, device_owner,
                       standard_attr_id, ip_allocation)
      SELECT ${port}, '', '', @network, CONCAT('fa:16:3f:00:', INSERT(LOWER(LPAD(HEX(seq), 4, '0')), 3, 0, ':')), 1,
             'DOWN', ${router}, 'network:router_gateway', @base + 2 * seq + 1, 'immediate' ${each};
    INSERT INTO ml2_port_bindings (port_id, vif_type) SELECT ${port}, 'unbound' ${each};
    INSERT INTO portsecuritybindings (port_id, port_security_enabled) SELECT ${port}, 0 ${each};
    INSERT INTO ipallocations (port_id, ip_address, subnet_id, network_id)
      SELECT ${port}, INET_NTOA(INET_ATON('198.18.0.1') + seq), ${subnet}, @network ${each};
    INSERT INTO routers (id, project_id, name, status, admin_state_up, gw_port_id, standard_attr_id)
      SELECT ${router}, 'more', CONCAT('router', seq), 'ACTIVE', 1, ${port}, @base + 2 * seq ${each};
    INSERT INTO router_extra_attributes (router_id, availability_zone_hints) SELECT ${router}, '[]' ${each};
    INSERT INTO routerports (router_id, port_id, port_type) SELECT ${router}, ${port}, 'network:router_gateway' ${each};`;
}
