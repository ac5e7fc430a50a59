"""One reader for every table, whether a vendor's text export, a CSV file or a sheet."""
