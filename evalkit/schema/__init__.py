"""What a dataset is: images, classes, boxes, their shapes and fields, and notices."""
