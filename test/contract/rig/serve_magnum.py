"""Debian's Magnum on SQLite. The API and the conductor share a process, and so need no broker."""

import magnum.cmd  # patches the standard library for eventlet, so it comes first

import eventlet.wsgi
from magnum.api import app
from magnum.common import keystone, rpc_service, service
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.db.sqlalchemy import api as database
from magnum.db.sqlalchemy import models
from oslo_config import cfg

import common
import control

PASTE = """
[pipeline:main]
pipeline = request_id authtoken api
[filter:request_id]
paste.filter_factory = oslo_middleware:RequestId.factory
[filter:authtoken]
paste.filter_factory = magnum.api.middleware.auth_token:AuthTokenMiddleware.factory
acl_public_routes = /
[app:api]
paste.app_factory = magnum.api.app:app_factory
"""

CONFIG = """
[DEFAULT]
host = localhost
transport_url = fake:/
# The conductor takes its messages in order, which control.Gate relies on.
executor_thread_pool_size = 1
[api]
api_paste_config = {paste}
[database]
connection = sqlite:///magnum.db
sqlite_synchronous = false
[certificates]
cert_manager_type = x509keypair
[x509]
rsa_key_size = 1024
[oslo_concurrency]
lock_path = locks
[oslo_messaging_notifications]
driver = noop
[keystone_authtoken]
auth_type = password
auth_url = {common.KEYSTONE_URL}
www_authenticate_uri = {common.KEYSTONE_URL}
interface = public
username = admin
password = {common.PASSWORD}
project_name = admin
user_domain_id = default
project_domain_id = default
# A revoked token is refused at once.
token_cache_time = -1
[trust]
trustee_domain_id = {common.TRUSTEE_DOMAIN_ID}
trustee_domain_admin_name = {common.TRUSTEE_ADMIN}
trustee_domain_admin_password = {common.PASSWORD}
cluster_user_trust = true
"""


def main():
    common.exit_with_parent()
    config = common.write("magnum.conf", CONFIG.format(common=common, paste=common.write("paste.ini", PASTE)))
    service.prepare_service(["magnum", "--config-file", config])
    # Magnum's migrations alter constraints, which SQLite cannot.
    models.Base.metadata.create_all(database.get_engine())
    # Magnum would log in to learn this for each query, which takes most of the suite's time.
    keystone.KeystoneClientV3.trustee_domain_id = common.TRUSTEE_DOMAIN_ID

    gate = control.Gate()
    handlers = [cluster_conductor.Handler(), nodegroup_conductor.Handler(), gate]
    rpc_service.Service.create(cfg.CONF.conductor.topic, "contract", handlers, binary="magnum-conductor").start()
    eventlet.wsgi.server(common.listener(), control.Control(app.load_app(), gate), log_output=False)


main()
