"""Leave out the dependencies that have no wheel for this machine's C library.

On Linux, llvmlite and pygraphviz have wheels only for glibc 2.28 and later. On Alpine, which uses
musl, pip would try to build them and the whole install would fail. No environment marker tells the
two apart, but this package is installed from its source, so its build can look.
"""

import sys

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement
from packaging.tags import platform_tags


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        has_glibc = any(tag.startswith("manylinux_2_28_") for tag in platform_tags())
        left_out = self.config["need-glibc"] if sys.platform == "linux" and not has_glibc else []
        metadata["dependencies"] = [
            line for line in self.config["dependencies"] if Requirement(line).name not in left_out
        ]
