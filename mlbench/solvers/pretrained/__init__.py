"""Pretrained networks of text and of images. PyTorch is imported only when one is loaded."""
