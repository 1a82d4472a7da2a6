"""Tell the user that code is being compiled, which explains a wait."""

import logging

has_compiled = False


def announce(why: str) -> None:
    """Log it, the first time in a process."""
    global has_compiled
    if not has_compiled:
        has_compiled = True
        logging.getLogger("gpuhaus").info(f"compiling{why}")
