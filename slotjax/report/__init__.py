"""One HTML page from the files of finished runs."""
