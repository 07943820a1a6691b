"""Installs the programs that the tests need and this machine lacks.

Nothing is fatal here: a test that misses its program says so, and fails in CI.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.toolbox import IS_ROOT, ROOT, TOOLS, find

CONDA_FORGE = {
    "postgres": ["postgresql", "pgvector"],
    "redis-server": ["redis-server"],
    "helm": ["kubernetes-helm"],
    "docker-compose": ["docker-compose"],
    "node": ["nodejs"],
    # The import tests run the real Aegra, which needs a newer Python than graphdock does.
    **({"python3.12": ["python=3.12"]} if sys.version_info < (3, 12) else {}),
    "python3.12": ["python=3.12"],  # for Aegra, which the import tests run
}
DEBIAN = {
    "postgres": ["postgresql"],
    "redis-server": ["redis-server"],
    "pgbouncer": ["pgbouncer"],
}


def succeeds(*command, **options) -> bool:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode:
        print(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:]}", file=sys.stderr)
    return done.returncode == 0


def has_pgvector() -> bool:
    prefix = find("postgres").resolve().parent.parent
    return any(prefix.glob("lib/vector.*")) or any(prefix.glob("lib/postgresql*/vector.*"))


def install_from_conda_forge() -> None:
    for program, packages in CONDA_FORGE.items():
        if not find(program) or (program == "postgres" and not has_pgvector()):
            print(f"Installing {' and '.join(packages)} from conda-forge")
            prefix = TOOLS / "conda" / program
            options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
            succeeds("micromamba", "create", *options, "--prefix", prefix, *packages)


def unpack_from_debian(packages: list[str]) -> None:
    """Unpacked, not installed: that needs no privileges, and starts no system service."""
    print(f"Unpacking {', '.join(packages)} from Debian")
    tree = TOOLS / "debian"
    with tempfile.TemporaryDirectory() as state:
        for folder in ("lists", "archives"):
            Path(state, folder, "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", "-o", "Debug::NoLocking=1", "-o", f"Dir::State::Lists={state}/lists"]
        apt += ["-o", f"Dir::Cache={state}", "-o", f"Dir::Cache::Archives={state}/archives"]
        if not succeeds(*apt, "update"):
            return
        if "postgresql" in packages:
            # Debian has pgvector from release 13 on, under the name of its PostgreSQL version.
            listing = subprocess.run(
                ["apt-cache", *apt[2:], "pkgnames", "postgresql-"], capture_output=True, text=True
            )
            packages = [*packages, *re.findall(r"postgresql-\d+-pgvector\b", listing.stdout)]
        succeeds(*apt, "install", "--download-only", "--no-install-recommends", *packages)
        for archive in Path(state, "archives").glob("*.deb"):
            succeeds("dpkg", "--extract", archive, tree)
    libraries = os.pathsep.join(map(str, [*tree.glob("usr/lib/*-linux-*"), *tree.glob("lib/*-linux-*")]))
    (TOOLS / "bin").mkdir(exist_ok=True)
    for name in ("postgres", "initdb", "redis-server", "pgbouncer"):
        for program in [*tree.glob(f"usr/*bin/{name}"), *tree.glob(f"usr/lib/postgresql/*/bin/{name}")]:
            launcher = TOOLS / "bin" / name
            variable = f"LD_LIBRARY_PATH={shlex.quote(libraries)}"
            launcher.write_text(f'#!/bin/sh\n{variable} exec {shlex.quote(str(program))} "$@"\n')
            launcher.chmod(0o755)


def install_chromium() -> None:
    if find("chromium"):
        return
    if IS_ROOT and shutil.which("apt-get"):
        print("Installing Chromium from Debian")
        install = ["apt-get", "-qq", "install", "--no-install-recommends", "chromium", "fonts-dejavu-core"]
        if succeeds("apt-get", "-qq", "update"):
            succeeds(*install, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})
    else:
        succeeds(sys.executable, "-m", "playwright", "install", "chromium")


def install_node_packages() -> None:
    npm = find("npm")
    manifests = [path for path in ROOT.glob("tests/**/package.json") if "node_modules" not in path.parts]
    for manifest in manifests if npm else []:
        installed = manifest.parent / "node_modules" / ".installed-package.json"
        if not installed.exists() or installed.read_bytes() != manifest.read_bytes():
            print(f"Installing the npm packages of {manifest.parent.relative_to(ROOT)}")
            path = os.pathsep.join([str(npm.parent), *os.get_exec_path()])
            options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
            if succeeds(npm, "install", *options, cwd=manifest.parent, env={**os.environ, "PATH": path}):
                installed.parent.mkdir(exist_ok=True)
                shutil.copy(manifest, installed)


def main() -> None:
    TOOLS.mkdir(parents=True, exist_ok=True)
    if shutil.which("micromamba"):
        install_from_conda_forge()
    missing = [package for program, packages in DEBIAN.items() if not find(program) for package in packages]
    if missing and shutil.which("apt-get"):
        unpack_from_debian(missing)
    install_chromium()
    install_node_packages()


if __name__ == "__main__":
    main()
