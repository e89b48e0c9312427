"""One reader for each file format or kind of Python object."""
