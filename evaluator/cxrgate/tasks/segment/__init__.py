"""Whether a segmentation model holds up at each site."""
