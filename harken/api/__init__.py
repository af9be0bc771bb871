"""The Python API, which `harken` exports.

Every process that imports any part of Harken imports the modules of the public functions, so those
import only the standard library until a function is called.
"""
