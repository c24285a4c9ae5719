"""The Python peers: peer.py (ovsdbapp | python-ovs) REMOTE SCHEMA UPDATES."""
import sys
import threading

from ovs import poller
from ovs.db import idl

kind, remote, schema, updates = sys.argv[1:]
helper = idl.SchemaHelper(schema)
helper.register_all()
came_up = 0


def port_came_up():
    global came_up
    came_up += 1
    if came_up == int(updates):
        print('done', flush=True)


def report_ready(replica):
    print('ready', len(replica.tables['Logical_Switch_Port'].rows), flush=True)


def run_bare():
    class Replica(idl.Idl):
        def notify(self, event, row, old=None):
            if event == idl.ROW_UPDATE and getattr(old, 'up', None) == [False] and row.up == [True]:
                port_came_up()

    replica = Replica(remote, helper)
    ready = False
    while True:
        replica.run()
        if not ready and replica.state == replica.IDL_S_MONITORING:
            ready = True
            report_ready(replica)
        waiter = poller.Poller()
        replica.wait(waiter)
        waiter.block()


def run_ovsdbapp():
    from ovsdbapp import event
    from ovsdbapp.backend.ovs_idl import connection
    from ovsdbapp.backend.ovs_idl import event as row_event
    from ovsdbapp.schema.ovn_northbound import impl_idl

    class PortUp(row_event.RowEvent):
        def __init__(self):
            super().__init__((self.ROW_UPDATE,), 'Logical_Switch_Port', (('up', '=', True),),
                             old_conditions=(('up', '=', False),))

        def run(self, event, row, old):
            port_came_up()

    handler = event.RowEventHandler()
    handler.watch_event(PortUp())

    class Replica(connection.OvsdbIdl):
        def notify(self, event, row, updates=None):
            handler.notify(event, row, updates)

    replica = Replica(remote, helper)
    impl_idl.OvnNbApiIdlImpl(connection.Connection(replica, timeout=900))
    report_ready(replica)
    threading.Event().wait()


run_ovsdbapp() if kind == 'ovsdbapp' else run_bare()
