from tests.helpers import column, mixtures


def graded(count, **options):
    """Simulated mixtures with a class beside their numbers."""
    spectra = mixtures(count, **options)
    grades = ["lean" if fat < 20 else "rich" for fat in column(spectra, "fat")]
    return spectra.replace(columns={**spectra.columns, "grade": grades})
