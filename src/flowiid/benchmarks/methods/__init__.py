"""Every kind of method, and the SPEC that names one."""
