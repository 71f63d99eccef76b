"""What a spec means, before any data: the vocabulary, and statements checked against it."""
