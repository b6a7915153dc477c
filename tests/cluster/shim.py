"""The test machines' sitecustomize. Ray finds its address by the route to a public DNS server; here, to the head.

Python's attempts to reach anything but these machines are stopped, and noted in the machine's /tmp.
"""

import os
import sys
from importlib.machinery import PathFinder

HEAD = "10.77.0.2:6379"
INSIDE = ("10.77.0.", "127.", "0.0.0.0", "::", "localhost", "laptop", "head", "worker")


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "ray._common.network_utils":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_redirect(module):
            load(module)
            look_up = module.node_ip_address_from_perspective
            module.node_ip_address_from_perspective = lambda address=None: look_up(address or HEAD)

        spec.loader.exec_module = load_and_redirect
        return spec


def stay_inside(event, arguments):
    if event not in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        return
    address = arguments[1] if event == "socket.connect" else arguments
    if isinstance(address, tuple) and address[0] and not os.fsdecode(address[0]).startswith(INSIDE):
        os.close(os.open(f"/tmp/reached-for-{os.fsdecode(address[0])}", os.O_CREAT | os.O_RDONLY))
        raise OSError(f"{address[0]} is outside the rehearsal")


sys.meta_path.insert(0, Finder)
sys.addaudithook(stay_inside)
