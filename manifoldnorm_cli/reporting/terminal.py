"""Tables in the terminal."""

from collections.abc import Iterable

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from .layout import Table, printable


def print_tables(tables: Iterable[Table], stderr: bool = False) -> None:
    """Prints tables. Cells fold in a narrow terminal, and never in a pipe."""
    console = Console(stderr=stderr)
    if not console.is_terminal:
        console.width = 1000
    for table in tables:
        grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for heading in table.columns:
            grid.add_column(_text(heading), overflow="fold")
        for row in table.rows:
            cells = [str(cell) for cell in row.cells]
            if row.quoted:
                cells[0] = f"  {cells[0]}"
            grid.add_row(*map(_text, cells), style="dim" if row.quoted else None)
        console.print(_text(table.title), style="bold")
        console.print(grid)
        for note in table.notes:
            console.print(_text(note), style="dim")
        console.print()


def _text(value: str) -> Text:
    """Users' names as they are: neither markup nor the terminal's control codes."""
    return Text(printable(value))
