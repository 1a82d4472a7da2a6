"""Every public name has a docstring that stands alone, and every public class a useful repr."""

import importlib
import importlib.util
import inspect
from functools import cached_property
from types import FunctionType

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import gpuhaus

SUBMODULES = "colour detection evaluation graph io jobs plot retrieval synthetic thresholding"
MODULES = ["gpuhaus", *(f"gpuhaus.{name}" for name in SUBMODULES.split())]
if importlib.util.find_spec("torch"):
    MODULES.append("gpuhaus.torch")

# numpydoc's checks that do not apply here.
NOT_ASKED = {
    "GL01",  # the summary starts on the line of the quotes,
    "GL02",  # and a docstring of one line ends there too
    "SS05",  # a summary may name the result, in place of a verb
    "ES01",  # an extended summary
    "SA01",  # See Also
    "PR08",  # a description may start with a number or a name from the code
    "RT02",  # a single result may have a name
    "RT04",  # as PR08, for results
}
ABOUT_PARAMETERS = {"PR01", "PR02", "PR03"}
METHODS = FunctionType, classmethod, staticmethod
PROPERTIES = property, cached_property


def members(cls):
    """The public methods and properties that gpuhaus gives a class, inherited ones included."""
    for base in cls.__mro__:
        if base.__module__.startswith("gpuhaus"):
            for name, value in vars(base).items():
                if name[0] != "_" and isinstance(value, (*METHODS, *PROPERTIES)):
                    yield name


def public_objects():
    """Each function and class, under the first of its names."""
    objects = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and value not in objects.values():
                objects[f"{module.__name__}.{name}"] = value
    return objects


OBJECTS = public_objects()
CLASSES = {name: value for name, value in OBJECTS.items() if inspect.isclass(value)}
MEMBERS = {
    f"{name}.{member}": inspect.getattr_static(cls, member)
    for name, cls in CLASSES.items()
    for member in members(cls)
}


def numpydoc_faults(name, excused):
    return [
        f"{code} {message}"
        for code, message in validate(name)["errors"]
        if code not in NOT_ASKED | excused
    ]


def described(docstring, section):
    """The entries of a section by name. One entry may stand for several, as in `a, b : array`."""
    return {name: entry for entry in docstring[section] for name in entry.name.split(", ")}


def unstated_defaults(function, docstring):
    entries = described(docstring, "Parameters")
    return [
        f"the type of {name} says neither its default nor 'optional'"
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty
        and name in entries
        and "default" not in entries[name].type
        and "optional" not in entries[name].type
    ]


@pytest.mark.parametrize("name", OBJECTS)
def test_functions_and_classes(name):
    value = OBJECTS[name]
    docstring = NumpyDocString(inspect.getdoc(value) or "")
    is_class = inspect.isclass(value)
    if is_class and issubclass(value, Exception):
        faults = numpydoc_faults(name, {"EX01", *ABOUT_PARAMETERS})
    elif is_class and not docstring["Parameters"] and docstring["Attributes"]:
        # A result: callers read it and never build it, so it lists attributes.
        faults = numpydoc_faults(name, {"EX01", *ABOUT_PARAMETERS})
        attributes = described(docstring, "Attributes")
        faults += [
            f"the field {field} is not described"
            for field in getattr(value, "_fields", ())
            if field not in attributes or not attributes[field].desc
        ]
    else:
        faults = numpydoc_faults(name, set()) + unstated_defaults(value, docstring)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", MEMBERS)
def test_methods_and_properties(name):
    """Their class's example may stand for them."""
    value = MEMBERS[name]
    faults = numpydoc_faults(name, {"EX01"})
    if not isinstance(value, PROPERTIES):
        function = getattr(value, "__func__", value)
        faults += unstated_defaults(function, NumpyDocString(inspect.getdoc(function) or ""))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", CLASSES)
def test_repr(name):
    cls = CLASSES[name]
    assert cls.__repr__ is not object.__repr__
    if hasattr(cls, "extra_repr"):  # PyTorch's repr shows only what this returns
        assert cls.extra_repr.__module__.startswith("gpuhaus")


def test_no_public_module_is_left_out():
    public = {name for name in gpuhaus.__all__ if inspect.ismodule(getattr(gpuhaus, name))} | set(
        gpuhaus._LAZY_MODULES
    )
    assert public == {*SUBMODULES.split(), "torch"}
