"""Debian's Keystone on SQLite, with the accounts that Magnum and the tests need."""

import base64
import multiprocessing
import os
import sys
import uuid

import keystone.server
from keystone.cmd import bootstrap
from keystone.common import provider_api
from keystone.common.sql import upgrades
from keystone.server import wsgi
from werkzeug import serving

import common

CONFIG = """
[database]
connection = sqlite:///keystone.db
sqlite_synchronous = false
[fernet_tokens]
key_repository = keys
[fernet_receipts]
key_repository = keys
[credential]
key_repository = keys
[identity]
password_hash_rounds = 4
[cache]
enabled = true
backend = oslo_cache.dict
"""


def populate(config):
    keystone.server.configure(config_files=[config])
    upgrades.offline_sync_database_to_version()
    first = bootstrap.Bootstrapper()
    first.admin_username = first.project_name = first.admin_role_name = "admin"
    first.admin_password = common.PASSWORD
    first.region_id, first.service_name = common.REGION, "keystone"
    first.public_url = first.internal_url = first.admin_url = common.KEYSTONE_URL
    first.bootstrap()

    apis = provider_api.ProviderAPIs

    def create(method, new_id=None, **fields):
        new_id = new_id or uuid.uuid4().hex
        method(new_id, dict(fields, id=new_id, enabled=True))
        return new_id

    def add_user(name, home, role, **scope):
        user = apis.identity_api.create_user(dict(name=name, domain_id=home, password=common.PASSWORD, enabled=True))
        apis.assignment_api.create_grant(role, user_id=user["id"], **scope)

    project = create(apis.resource_api.create_project, name=common.PROJECT, domain_id="default")
    add_user(common.USER, "default", first.member_role_id, project_id=project)
    trustees = create(apis.resource_api.create_domain, common.TRUSTEE_DOMAIN_ID, name="trustees")
    add_user(common.TRUSTEE_ADMIN, trustees, first.admin_role_id, domain_id=trustees)
    magnum = create(apis.catalog_api.create_service, name="magnum", type="container-infra")
    create(apis.catalog_api.create_endpoint, service_id=magnum, region_id=common.REGION, interface="public", url=common.MAGNUM_URL)


def main():
    common.exit_with_parent()
    config = common.write("keystone.conf", CONFIG)
    os.mkdir("keys", 0o700)
    common.write("keys/0", base64.urlsafe_b64encode(os.urandom(32)).decode())

    # Keystone loads its backends once in a process. A fork spares the imports.
    child = multiprocessing.get_context("fork").Process(target=populate, args=[config])
    child.start()
    child.join()
    if child.exitcode != 0:
        sys.exit("cannot fill Keystone's database")

    os.environ["OS_KEYSTONE_CONFIG_FILES"] = config
    listener = common.listener()
    app = wsgi.initialize_public_application()
    serving.make_server(*listener.getsockname(), app, threaded=True, fd=listener.fileno()).serve_forever()


main()
