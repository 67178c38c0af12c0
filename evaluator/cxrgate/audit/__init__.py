"""Does a model look at the picture, and is the test set clean?"""
