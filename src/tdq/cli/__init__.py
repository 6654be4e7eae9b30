"""The command line: one thin module a command."""

from tdq.cli.app import main

__all__ = ["main"]
