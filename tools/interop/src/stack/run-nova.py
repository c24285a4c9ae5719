"""Makes Nova's tables, then runs all its services in one process, so that they need no broker.

usage: run-nova.py API_PORT METADATA_PORT
"""
import socketserver
import sys
import threading
import wsgiref.simple_server

from nova.cmd import manage  # first, since it chooses between threads and eventlet
from nova import objects, service
from nova.api.openstack import wsgi_app
from nova.db import migration
from nova.image import glance
from nova.virt import fake


class ThreadedServer(socketserver.ThreadingMixIn, wsgiref.simple_server.WSGIServer):
    pass


def any_image(api, context, image_id, **options):
    """Stands in for Glance."""
    return dict(id=image_id, name='empty', status='active', disk_format='raw', container_format='bare',
                size=0, min_disk=0, min_ram=0, properties={})


def spawn_when_plugged(driver, context, instance, *args, network_info, spawn=fake.FakeDriver.spawn, **options):
    """The fake hypervisor waits for nothing. libvirt's driver waits like this."""
    awaited = [('network-vif-plugged', vif['id']) for vif in network_info]
    with driver.virtapi.wait_for_instance_event(instance, awaited, wsgi_app.CONF.vif_plugging_timeout):
        print('ready to plug', instance.uuid, flush=True)
    spawn(driver, context, instance, *args, network_info=network_info, **options)


glance.API.get = any_image
glance.API.generate_image_url = lambda api, image_id, context: image_id
fake.FakeDriver.spawn = spawn_when_plugged

api_port, metadata_port = sys.argv[1:]
del sys.argv[1:]  # Nova would take them for its own
objects.register_all()
wsgi_app.init_global_data(wsgi_app._get_config_files(), 'osapi_compute', 'nova')
migration.db_sync(database='api')
cells = manage.CellV2Commands()
cells.map_cell0()
cells.create_cell(name='cell1')
manage.DbCommands().sync()

for name, port in ('osapi_compute', api_port), ('metadata', metadata_port):
    application = wsgi_app.init_application(name, 'nova')
    server = wsgiref.simple_server.make_server('127.0.0.1', int(port), application, ThreadedServer)
    threading.Thread(target=server.serve_forever).start()
service.Service.create(binary='nova-conductor', topic='conductor').start()
service.Service.create(binary='nova-scheduler', topic='scheduler').start()
service.Service.create(binary='nova-compute', topic='compute', topic_alt='compute-alt').start()
cells.discover_hosts()
print('ready to serve', flush=True)
threading.Event().wait()
