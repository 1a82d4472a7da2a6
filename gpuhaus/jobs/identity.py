"""Tell whether input files are the ones that a store was made for."""

import hashlib
from pathlib import Path

from gpuhaus.errors import InputError


def stamp(path: Path) -> list[int]:
    """What is quick to see of a file or folder, and differs after any change, copy or touch."""
    try:
        files = filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path]
        stats = [each.stat() for each in files]
    except OSError:  # it is named when it is read
        stats = []
    return [
        sum(each.st_size for each in stats),
        sum(each.st_mtime_ns + each.st_ctime_ns for each in stats),
        sum(each.st_ino for each in stats),  # two files may be written in one tick of the clock
    ]


def file_digest(path: Path) -> str:
    """A file's SHA-256, or nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # it is named when it is read
        return ""


def check_names(held: list[str], found: list[str], path: Path) -> None:
    """Refuse a list of inputs that has changed."""
    for change, names in (("gone", set(held) - set(found)), ("new", set(found) - set(held))):
        if names:
            more = f", and so are {len(names) - 1:,} more" if len(names) > 1 else ""
            raise InputError(f"the inputs of {path} have changed: {min(names)} is {change}{more}")
    if held != found:
        raise InputError(f"the inputs of {path} have changed: they are in another order")


def changed(what: str, store: Path) -> InputError:
    """The refusal of an input that is not the store's own."""
    return InputError(
        f"{what} has changed since {store} was started; a store belongs to one set of inputs, "
        "so give those, or a new store"
    )
