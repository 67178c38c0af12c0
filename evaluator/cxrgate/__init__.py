"""Find out whether a deployed chest X-ray model is fit to use."""
