"""A dependency without a pin would change under the tests from one day to the next."""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT


def test_every_declared_dependency_has_a_pin_that_satisfies_it():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [*declared["project"]["optional-dependencies"].values(), *declared["dependency-groups"].values()]
    wanted = [Requirement(line) for group in (declared["project"]["dependencies"], *groups) for line in group]
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins} | {"graphdock": "0"}

    def is_pinned(requirement: Requirement) -> bool:
        version = versions.get(canonicalize_name(requirement.name))
        return version is not None and requirement.specifier.contains(version, prereleases=True)

    assert [str(r) for r in wanted if not is_pinned(r)] == [], "docs/development.md says how to pin them"
