"""Tests that run auxcap on this machine."""
