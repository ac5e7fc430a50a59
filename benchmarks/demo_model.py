"""The bundled model on the Tecator test split."""

import edgenir
from edgenir_models.demo import describe

if __name__ == "__main__":
    print(describe(edgenir.load("demo")))
