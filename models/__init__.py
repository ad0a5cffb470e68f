"""T5, the writer and the reader: text and tensors in and out."""
