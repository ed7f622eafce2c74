"""Behaviours described in YAML, and the precompiled kernels that measure what they ask for."""
