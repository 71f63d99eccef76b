"""From the user's table, array or file to checked numbers, and the encoding that does the same to new rows."""
