"""The formats that hold a whole dataset in a layout of their own."""
