"""Where work runs: dispatch, and the primitives that exist once per device."""
