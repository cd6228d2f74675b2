"""A cluster driver whose servers are only ids. Magnum finds it through standin-1.dist-info."""

import collections
import uuid

from magnum.drivers.common import driver

KIND = {"server_type": "vm", "os": "standin", "coe": "kubernetes"}

# Magnum makes a new driver for each call. Both are keyed by a cluster's UUID and a group's name.
servers = collections.defaultdict(list)
objections = {}


def scale(group, named=()):
    """Removes the named servers, and then the oldest, so that a name that is lost on the way shows."""
    key = group.cluster_id, group.name
    kept = [server for server in servers[key] if server not in named]
    del kept[: max(0, len(kept) - group.node_count)]
    servers[key] = kept + [str(uuid.uuid4()) for _ in range(group.node_count - len(kept))]


def completed(status):
    return status.replace("_IN_PROGRESS", "_COMPLETE")


class Driver(driver.Driver):
    provides = [KIND]

    def create_cluster(self, context, cluster, cluster_create_timeout):
        cluster.stack_id = "kube-b4x7z"  # as magnum-cluster-api names one
        cluster.api_address = "https://127.0.0.1"  # Magnum adds no group without it

    def resize_cluster(self, context, cluster, resize_manager, node_count, nodes_to_remove, nodegroup=None):
        if objection := objections.get((cluster.uuid, nodegroup.name)):
            raise RuntimeError(objection)
        scale(nodegroup, nodes_to_remove or ())

    def create_nodegroup(self, context, cluster, nodegroup):
        scale(nodegroup)

    def update_nodegroup(self, context, cluster, nodegroup):
        """Limits are the API's concern."""

    def delete_nodegroup(self, context, cluster, nodegroup):
        nodegroup.save()

    def update_cluster_status(self, context, cluster, use_admin_ctx=False):
        for group in cluster.nodegroups:
            if group.status == "DELETE_IN_PROGRESS":
                group.destroy()
            elif group.status != completed(group.status):
                group.status = completed(group.status)
                group.save()
        cluster.status = completed(cluster.status)
        cluster.save()

    def unsupported(self, *args, **kwargs):
        raise NotImplementedError("the contract does not cover this")

    update_cluster = upgrade_cluster = delete_cluster = unsupported
    create_federation = update_federation = delete_federation = unsupported
