"""Tell the user that code is being compiled, which explains a wait."""

import logging

has_compiled = False


def announce(why: str) -> None:
    global has_compiled
    has_compiled = True
    logging.getLogger("gpuhaus").info(f"compiling{why}")
