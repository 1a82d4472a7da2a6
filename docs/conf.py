"""The manual as a site: sphinx-build -W docs build/site"""

import gpuhaus

project = "gpuhaus"
release = gpuhaus.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]

# The same anchors as a repository host gives to headings, so that one link serves both.
myst_heading_anchors = 3
highlight_language = "text"

autodoc_default_options = {"members": True}
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # the docstrings give the types in words
default_role = "py:obj"
add_module_names = False
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_copy_source = False
html_title = f"gpuhaus {release}"


def skip_generated_members(app, what, name, member, skip, options):
    """A named tuple describes its own fields, and scikit-learn the methods that it adds."""
    is_field = str(member.__doc__).startswith("Alias for field number")
    is_added = name.startswith("set_") and name.endswith("_request")
    return True if is_field or is_added else None


def setup(app):
    app.connect("autodoc-skip-member", skip_generated_members)
