"""The test machines' sitecustomize. Ray finds its address by the route to a public DNS server; here, to the head."""

import sys
from importlib.machinery import PathFinder

HEAD = "10.77.0.2:6379"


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


sys.meta_path.insert(0, Finder)
