"""YOLO: a text file for each image, in fractions of its size, and perhaps a data.yaml."""
