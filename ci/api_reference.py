"""Rewrite docs/api.md from the signatures and docstrings.

python ci/api_reference.py
"""

import inspect
from pathlib import Path

import gpuhaus as gh

MODULES = (
    gh,
    gh.retrieval,
    gh.colour,
    gh.graph,
    gh.jobs,
    gh.evaluation,
    gh.io,
    gh.thresholding,
    gh.detection,
    gh.plot,
    gh.synthetic,
    gh.torch,
)
HEADING = """# API reference

`ci/api_reference.py` writes this page. `help()` on any name gives its arguments in full, and the
[rules for every function](library.md#rules-for-every-function) hold throughout.
"""


def _signature(function) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(plain)).replace("<class 'numpy.float64'>", "float64")


def _line(name: str, value, indent: str = "") -> str:
    if isinstance(value, type) and issubclass(value, Exception):
        call = name
    elif hasattr(value, "_fields"):
        call = f"{name}({', '.join(value._fields)})"
    else:
        call = name if not callable(value) else name + _signature(value)
    summary = " ".join(inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0].split())
    return f"{indent}- `{call}`" + f": {summary}" * bool(summary)


def page() -> str:
    lines = [HEADING]
    for module in MODULES:
        lines += [f"## {module.__name__}", ""]
        own = [
            n
            for n, v in vars(module).items()
            if n[0] != "_" and getattr(v, "__module__", "") == module.__name__
        ]
        for name in sorted(getattr(module, "__all__", own), key=str.lower):
            value = getattr(module, name)
            if inspect.ismodule(value) or (module is not gh and getattr(gh, name, None) is value):
                continue
            lines.append(_line(name, value))
            for member in vars(value) if isinstance(value, type) else ():
                found = getattr(value, member, None)
                if (
                    member[0] != "_"
                    and not member.startswith("set_")
                    and (inspect.isroutine(found) or isinstance(found, property))
                ):
                    lines.append(_line(f".{member}", found, "  "))
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/api.md").write_text(page(), "utf-8")
