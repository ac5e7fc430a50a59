"""Headers that R and NumPy write out of line with their columns."""

from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.words import names_axis

_PROBED_ROWS = 9


def align_first_line(grid: Grid) -> None:
    if len(grid.head) < 2:
        return
    text = grid.text(0)
    if text.startswith("#") and _heads_rows(grid, grid.split(text.lstrip("# "))):
        grid.rewrite(0, text.lstrip("# "))
    elif text.startswith('"') and _lacks_corner(grid):
        grid.rewrite(0, f'""{grid.separator}{text}')


def _heads_rows(grid: Grid, cells: list[str]) -> bool:
    """NumPy's savetxt writes the header as a comment."""
    if len(cells) != len(grid.cells(1)) or not is_number(grid.cell(1, 0)):
        return False
    return names_axis(cells[0]) or (len(cells) > 2 and all(map(is_number, cells)))


def _lacks_corner(grid: Grid) -> bool:
    """R's write.table quotes every name, and heads no column for the names of the rows."""
    header = grid.cells(0)
    if grid.text(0).count('"') != 2 * len(header) or len(header) < 2:
        return False
    if find_column(header[:1], *SAMPLE_NAMES) and not grid.cell(1, 0).isdigit():
        return False  # the names have their header, so it is the last column that has none
    return all(
        grid.text(index).startswith('"')
        and grid.text(index).count('"') <= 2 * len(header)
        and len(grid.cells(index)) == len(header) + 1
        and grid.cells(index)[-1]
        for index in grid.following(1, _PROBED_ROWS)
    )
