"""The built-in sources. The catalog takes the `SOURCE` of every module in this folder."""
