"""Multi-label classification: a score for each class in each image or study."""
