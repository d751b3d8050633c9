"""What is wrong with a data set: copies, faulty pictures and boxes, and rare classes."""
