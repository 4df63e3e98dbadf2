"""Tests that record through a real kernel in QEMU."""
