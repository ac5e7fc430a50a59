"""Opens the model that a command's MODEL argument names."""

from pathlib import Path

from edgenir.model import Model, load


def open_model(name: str) -> Model:
    """Open a model file or, if there is none, the product of that name in the data folder."""
    if name != "demo" and not Path(name).is_file():
        from edgenir.kiosk.products import Products

        products = Products([])
        if any(each["name"] == name for each in products.describe()):
            return products.model(name)
    return load(name)
