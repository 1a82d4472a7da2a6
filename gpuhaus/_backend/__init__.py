"""Where work runs: the device, and the primitives that exist once per device."""
