"""Files of lesions or marks, in every layout, as columns."""
