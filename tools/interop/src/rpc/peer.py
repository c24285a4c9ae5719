"""Serves one topic with oslo.messaging, calls another, and prints what came of the calls.

usage: peer.py CONFIG_TEXT NAME
"""
import json
import sys
import tempfile
import threading

from neutron_lib import exceptions
from oslo_config import cfg
import oslo_messaging

config, name = sys.argv[1:]
with tempfile.NamedTemporaryFile('w') as file:
    file.write(config)
    file.flush()
    cfg.CONF(['--config-file', file.name])
transport = oslo_messaging.get_rpc_transport(cfg.CONF, allowed_remote_exmods=[exceptions.__name__])
heard = []
finished = threading.Event()


class Endpoint:
    target = oslo_messaging.Target(version='1.2')

    def echo(self, context, **args):
        return {'args': args, 'user': context.get('user')}

    def fail(self, context):
        raise KeyError('missing')

    def hear(self, context, what):
        heard.append(what)
        if len(heard) == 2:
            finished.set()


def outcome(client, method, **args):
    try:
        return client.call({'user': 'python'}, method, **args)
    except exceptions.PortNotFound:
        return 'PortNotFound'
    except oslo_messaging.RemoteError as error:
        return error.exc_type
    except RuntimeError:
        return 'RuntimeError'


server = oslo_messaging.get_rpc_server(transport, oslo_messaging.Target(topic=f'{name}-python', server='py'), [Endpoint()])
server.start()
client = oslo_messaging.get_rpc_client(transport, oslo_messaging.Target(topic=f'{name}-node'), timeout=120)
outcomes = [
    outcome(client, 'echo', text='žluť 🐎'),
    outcome(client, 'known'),
    outcome(client, 'plain'),
    outcome(client, 'missing'),
    outcome(client.prepare(version='2.0'), 'echo'),
    outcome(client.prepare(call_monitor_timeout=6), 'slow'),
]
client.prepare(server='node').cast({}, 'hear', what='cast')
client.prepare(fanout=True).cast({}, 'hear', what='fanout')
finished.wait(120)
print(json.dumps({'outcomes': outcomes, 'heard': sorted(heard)}), flush=True)
