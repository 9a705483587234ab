"""The tests' own packages must not hide one that users would lack."""

import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
COMES_WITH = {"botocore": "boto3", "requests": "google-auth"}
EXTRAS = {"onnx_models/training/*": "train", "core/engine/ray_*": "ray"}


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def requirements(text):
    return set(map(canonical, re.findall(r"^[\w.-]+", text, re.MULTILINE)))


def from_extras(setup, path):
    """What a file may import beyond the core dependencies."""
    extra = next((name for pattern, name in EXTRAS.items() if path.match(pattern)), None)
    return requirements(setup["options.extras_require"][extra]) if extra else set()


def test_every_imported_package_is_a_declared_dependency():
    setup = configparser.ConfigParser()
    setup.read(CHECKOUT / "setup.cfg")
    declared = requirements(setup["options"]["install_requires"])
    imported = set()
    for folder in ("cli", "core", "clients", "manifests", "onnx_models", "stats"):
        for path in (CHECKOUT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    names = (
                        [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                    )
                    imported.update({name.partition(".")[0] for name in names} - from_extras(setup, path))
    providers = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"vcheck", "_typeshed"}
    assert "aiohttp" in outside
    assert not [
        name for name in outside if not declared & {COMES_WITH.get(name), *map(canonical, providers[name])}
    ]
