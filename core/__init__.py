"""The library: data, decoding, mapping, reconstruction, enhancement and evaluation."""
