"""The exports of annotation tools, which hold drawn shapes."""
