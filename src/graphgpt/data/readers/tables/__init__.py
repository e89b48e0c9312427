"""The one table reader, which every kind of table goes through."""
