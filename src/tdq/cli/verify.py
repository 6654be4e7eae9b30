"""tdq verify"""

import typer

import tdq
from tdq.cli import flags
from tdq.errors import printable


def verify(folder: flags.DumpFolder, json: flags.Json = False) -> None:
    """Check the size and the hash of each of a dump's files. Exits with 1 if any is damaged."""
    from tdq.cli import reports
    from tdq.progress import progress

    dump = tdq.load(folder)
    with progress("files") as step:
        problems = dump.verify(step)
    if json:
        reports.print_json({"ok": not problems, "problems": problems})
    else:
        print("\n".join(map(printable, problems)) or f"{folder}: every file is whole")
    raise typer.Exit(1 if problems else 0)
