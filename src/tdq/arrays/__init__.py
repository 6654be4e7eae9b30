"""Work on single tensors: quantizing, layouts, images and text."""
