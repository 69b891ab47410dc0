"""Wayside turns a drive down a street into a verified register of roadside assets."""
