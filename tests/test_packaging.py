import tomllib
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_lists_every_file_of_the_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    patterns = ["*.py", *settings["package-data"]["*"]]
    for path in (ROOT / "gopray").rglob("*.*"):
        if "__pycache__" not in path.parts and not path.name.startswith("."):
            assert ".".join(path.parent.relative_to(ROOT).parts) in settings["packages"]
            assert any(fnmatch(path.name, pattern) for pattern in patterns), path
