"""Pascal VOC XML, and the devkit's conventions."""
