"""Plays an agent with upstream's own RPC client classes.

usage: agent.py TRANSPORT_URL SQL_URL STEPS_JSON QUERIES_JSON

Prints, for each step, its answer and what the queries find afterwards.
"""
import json
import sys
import time

from neutron.agent import rpc as agent_rpc
from neutron.api.rpc.handlers import resources_rpc
from neutron.conf.agent import common as agent_config
from neutron.conf import common as common_config
from neutron import objects
from neutron_lib import context
from neutron_lib import rpc
from oslo_config import cfg
import oslo_messaging
import sqlalchemy

transport_url, sql_url, steps, queries = sys.argv[1:]
common_config.register_core_common_config_opts()
agent_config.register_agent_state_opts_helper(cfg.CONF)
cfg.CONF([])
oslo_messaging.set_transport_defaults('neutron')
oslo_messaging.TransportURL.parse(cfg.CONF)
cfg.CONF.set_override('transport_url', transport_url)
rpc.init(cfg.CONF)
objects.register_objects()

admin = context.get_admin_context_without_session()
database = sqlalchemy.create_engine(sql_url, isolation_level='AUTOCOMMIT').connect()
clients = {
    'state': agent_rpc.PluginReportStateAPI('q-reports-plugin'),
    'state-on-plugin': agent_rpc.PluginReportStateAPI('q-plugin'),
    'plugin': agent_rpc.PluginApi('q-plugin'),
    'resources': resources_rpc.ResourcesPullRpcApi(),
    'versions': resources_rpc.ResourcesPushToServersRpcApi(),
}


def query(text):
    result = database.exec_driver_sql(text.replace('%', '%%'))
    return [dict(row) for row in result.mappings()] if result.returns_rows else []


def play(step):
    if 'sql' in step:
        return query(step['sql'])
    if 'until' in step:
        deadline = time.monotonic() + 120
        while not query(step['until']) and time.monotonic() < deadline:
            time.sleep(0.1)
        return bool(query(step['until']))
    client, args = clients[step['client']], step['args']
    if 'use_call' in args:
        # JSON has lost the difference between 1.0 and 1.
        defaults = args['agent_state']['configurations'].get('resource_provider_inventory_defaults', {})
        if 'allocation_ratio' in defaults:
            defaults['allocation_ratio'] = float(defaults['allocation_ratio'])
    try:
        if step.get('raw'):
            return client.client.call(admin, step['method'], **args)
        return getattr(client, step['method'])(admin, **args)
    except Exception as error:
        return {'raised': getattr(error, 'exc_type', None) or type(error).__name__.removesuffix('_Remote')}


def plain(value):
    return value.obj_to_primitive() if hasattr(value, 'obj_to_primitive') else str(value)


transcript = []
for step in json.loads(steps):
    answer = play(step)
    rows = {} if step.get('unsettled') else {name: query(text) for name, text in json.loads(queries).items()}
    transcript.append({'answer': answer, 'rows': rows})
print(json.dumps(transcript, default=plain))
