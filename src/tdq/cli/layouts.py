"""tdq layouts"""

import tdq
from tdq.cli import flags


def layouts(json: flags.Json = False) -> None:
    """List the presets that --layout and --weight-layout take."""
    from tdq.cli import reports
    from tdq.targets.presets import PRESETS

    rows = []
    for name, preset in PRESETS.items():
        layout = tdq.layout_preset(name)
        rows.append(
            {
                "preset": name if preset.block is None else f"{name}[:BLOCK]",
                "for": preset.user,
                "layout": f"{layout.axes}:{layout.order}",
                "align": ",".join(f"{axis}={multiple}" for axis, multiple in preset.align),
            }
        )
    if json:
        reports.print_json(rows)
        return
    reports.print_table(list(rows[0]), (list(row.values()) for row in rows), left=4)
    print("These follow public documents, and have not been checked on a board.")
