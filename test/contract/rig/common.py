"""What the Go test gives both servers: a socket, a lifeline, and three variables."""

import fcntl
import logging
import os
import socket

KEYSTONE_URL = os.environ["RIG_KEYSTONE_URL"] + "/v3"
MAGNUM_URL = os.environ["RIG_MAGNUM_URL"] + "/v1"
PASSWORD = os.environ["RIG_PASSWORD"]  # of every user

REGION = "RegionOne"
USER, PROJECT = "stowage", "contract"
TRUSTEE_DOMAIN_ID, TRUSTEE_ADMIN = "7f3c1e5a9b2d4c68a0e4d6f8b1c3a5e7", "trustee-admin"

logging.disable(logging.WARNING)  # a failed test shows the end of the log, which should be the errors


def listener():
    """Returns the loopback socket, on which requests wait until they are served."""
    return socket.socket(fileno=3)


def exit_with_parent():
    """Has SIGIO end the process once standard input closes, as it does if the test is killed."""
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def write(name, text):
    """Writes a file into the working directory, and returns its absolute path."""
    with open(name, "w") as file:
        file.write(text)
    return os.path.abspath(name)
