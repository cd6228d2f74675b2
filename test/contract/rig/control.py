"""What the tests do to Magnum behind its API. POST /rig/NAME calls the method NAME of Control."""

import contextlib
import json
import threading
import uuid

import webob
import webob.dec
from keystoneauth1 import exceptions, session
from keystoneauth1.identity import v3
from magnum import objects
from magnum.api.controllers import v1, versions
from magnum.common import context, rpc_service
from magnum.conductor.handlers import cluster_conductor
from oslo_config import cfg

import common
import standin


def log_in(user, project):
    return session.Session(v3.Password(
        common.KEYSTONE_URL, username=user, password=common.PASSWORD, user_domain_id="default",
        project_name=project, project_domain_id="default"))


class Gate:
    """A handler of the conductor's. It answers once all earlier messages are dealt with and the gate is open."""

    def __init__(self):
        self.open = threading.Event()
        self.open.set()

    def pass_gate(self, context):
        self.open.wait()


class Control:
    """Wraps Magnum's WSGI application. All methods are about the latest cluster."""

    def __init__(self, magnum, gate):
        self.magnum, self.gate = magnum, gate
        self.cluster, self.tokens = None, set()
        self.admin = context.make_admin_context(all_tenants=True)
        self.conductor = rpc_service.API(self.admin, cfg.CONF.conductor.topic)
        self.user, self.operator = log_in(common.USER, common.PROJECT), log_in("admin", "admin")

    @webob.dec.wsgify
    def __call__(self, request):
        if request.path.startswith("/rig/"):
            return webob.Response(json=getattr(self, request.path.removeprefix("/rig/"))(**request.json))
        if token := request.headers.get("X-Auth-Token"):
            self.tokens.add(token)
        return self.magnum

    def create_cluster(self):
        """Calls the conductor itself, since the API would consult Glance, Nova and Neutron."""
        self.tokens.clear()
        access = self.user.auth.get_access(self.user)
        owner = dict(project_id=access.project_id, user_id=access.user_id)
        caller = context.make_context(
            auth_token=access.auth_token, auth_token_info=json.loads(self.user.auth.get_auth_state())["body"],
            roles=access.role_names, **owner)
        name = "contract-" + uuid.uuid4().hex[:8]
        flavors = dict(flavor_id="m1.medium", master_flavor_id="m1.medium")
        template = objects.ClusterTemplate(
            caller, name=name, image_id="none", server_type=standin.KIND["server_type"],
            cluster_distro=standin.KIND["os"], coe=standin.KIND["coe"], **flavors, **owner)
        template.create()
        cluster = objects.Cluster(
            caller, uuid=str(uuid.uuid4()), name=name, cluster_template_id=template.uuid, labels={}, **flavors, **owner)
        cluster_conductor.Handler().cluster_create(caller, cluster, master_count=1, node_count=0, create_timeout=1)
        self.cluster = cluster.uuid
        self.settle()

        application = self.user.post(
            f"{common.KEYSTONE_URL}/users/{access.user_id}/application_credentials",
            json={"application_credential": {"name": name}}).json()["application_credential"]
        return dict(Name=name, UUID=cluster.uuid, Credentials=dict(
            Region=common.REGION, DomainID="default", DomainName="Default",
            ProjectID=access.project_id, ProjectName=common.PROJECT,
            UserID=access.user_id, UserName=common.USER, Password=common.PASSWORD,
            TrusteeID=cluster.trustee_user_id, TrusteePassword=cluster.trustee_password, TrustID=cluster.trust_id,
            ApplicationID=application["id"], ApplicationName=name, ApplicationSecret=application["secret"]))

    def edit_cluster(self, **fields):
        cluster = objects.Cluster.get_by_uuid(self.admin, self.cluster)
        for name, value in fields.items():
            setattr(cluster, name, value)
        cluster.save()

    def set_limits(self, page, microversion):
        """Lowering the highest version leaves the negotiation to Magnum's own code."""
        cfg.CONF.set_override("max_limit", page, "api")
        v1.MAX_VER_STR = f"{versions.Version.service_string} 1.{microversion}"
        v1.MAX_VER = versions.Version({}, v1.MAX_VER_STR, v1.MAX_VER_STR)

    def expire_tokens(self):
        """Has Keystone revoke every token that Magnum has been shown."""
        while self.tokens:
            with contextlib.suppress(exceptions.NotFound):  # it is revoked already
                self.operator.delete(common.KEYSTONE_URL + "/auth/tokens", headers={"X-Subject-Token": self.tokens.pop()})

    def hold(self):
        self.gate.open.clear()
        self.conductor._cast("pass_gate")

    def drain(self):
        self.gate.open.set()
        self.conductor._call("pass_gate")

    def settle(self):
        """Stands in for the conductor's periodic task, so that a status lasts until the test is done with it."""
        self.drain()
        standin.Driver().update_cluster_status(self.admin, objects.Cluster.get_by_uuid(self.admin, self.cluster))

    def make_driver_raise(self, group, message):
        standin.objections[self.cluster, group] = message

    def servers(self, group):
        return standin.servers[self.cluster, group]
