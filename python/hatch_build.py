"""Puts the isotach command and the Spark connector into the wheel. Where they cannot be built,
the wheel holds the client alone.

`make dist` sets these:

ISOTACH_WHEEL_COMMAND   a command that is built already, or "none"
ISOTACH_WHEEL_TARGET    the system and processor that it is for, in Go's words, if it is cross-built without cgo
ISOTACH_WHEEL_LICENCES  a folder with the licences of what it bundles
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Without cgo, the command needs only the system's loader. Go 1.26 needs macOS 12.
CROSS_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}


class CommandHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable":
            self._build_jar()
        command = "none" if version == "editable" else os.environ.get("ISOTACH_WHEEL_COMMAND") or self._build()
        if command == "none":
            return
        target = os.environ.get("ISOTACH_WHEEL_TARGET")
        build_data["tag"] = f"py3-none-{CROSS_TAGS[target] if target else _own_tag()}"
        build_data["pure_python"] = False
        build_data["shared_scripts"][command] = "isotach"
        if licences := os.environ.get("ISOTACH_WHEEL_LICENCES"):
            build_data["extra_metadata"][licences] = "licences"

    def _build(self) -> str:
        source, command = Path(self.root).parent, str(Path(self._scratch.name, "isotach"))
        has_go = sys.platform != "win32" and shutil.which("go") and (source / "go.mod").exists()
        if not has_go or subprocess.run(["go", "list", "-m"], cwd=source, check=False).returncode:
            self.app.display_warning("There is no Go that can build the isotach command, so isotach.open will lack it.")
            return "none"
        # Only SQL needs cgo, and with it a compiler of C++.
        environment = os.environ | ({} if shutil.which(os.environ.get("CXX", "c++")) else {"CGO_ENABLED": "0"})
        build = ["go", "build", "-tags", "disable_grpc_modules", "-o", command]
        build += ["-ldflags", f"-s -w -X main.version={self.metadata.version}"]
        subprocess.run([*build, "./cmd/isotach"], cwd=source, env=environment, check=True)
        return command

    def _build_jar(self) -> None:
        """Most users have no Spark, so a connector that cannot be built stops no installation."""
        source = Path(self.root).parent
        if shutil.which("mvn") and shutil.which("make") and (source / "spark").exists():
            subprocess.run(["make", "--silent", "jar"], cwd=source, check=False)
        if not any(Path(self.root, "src/isotach/spark").glob("*.jar")):
            self.app.display_warning("There is no Maven that can build the connector, so isotach.spark will lack it.")

    def finalize(self, *_: Any) -> None:
        self._scratch.cleanup()


def _own_tag() -> str:
    """With cgo, the command needs the C library of the machine that built it, or a newer one."""
    library, version = platform.libc_ver()
    if library == "glibc":
        return f"manylinux_{'_'.join(version.split('.')[:2])}_{platform.machine()}"
    if sys.platform == "darwin":
        return f"macosx_{platform.mac_ver()[0].split('.')[0]}_0_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")
