"""Measures `streamproto proxy` over loopback sockets. It reads /proc, so it runs only on Linux."""
