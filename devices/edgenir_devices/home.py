"""Where records, references and settings live."""

import os
from pathlib import Path


def home_folder() -> Path:
    """`EDGENIR_HOME`, or the platform's data folder. It may not exist yet."""
    if chosen := os.environ.get("EDGENIR_HOME"):
        return Path(chosen).expanduser()
    from platformdirs import user_data_path

    return user_data_path("edgenir", appauthor=False)
