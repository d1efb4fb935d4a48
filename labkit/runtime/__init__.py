"""The host's view of the device: contexts, streams, events, allocations and launches.

Functions here raise `LabkitError`. pyACL and `acl/acl.h` turn that into a status code.
"""
