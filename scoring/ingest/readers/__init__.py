"""One reader per format. Each stages a source as a `Sheet` of text cells."""
