//! Datasets under their own names, files in inputs, and tools without handlers.
