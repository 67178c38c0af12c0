names:
  band head: Common classes
  band medium: Less common classes
  band tail: Rare classes
  lesion_size small: Small
  lesion_size medium: Medium
  lesion_size large: Large
  flip: Mirrored
  shift: Shifted sideways
glossary:
  Mark, hit: >-
    A mark is a box or a point from the model. The hit rule says when it is on a true lesion: by overlap (iou), by its
    centre lying in the lesion, or by distance. A mark that hits no lesion of its class is false.
  FROC, CPM: >-
    The FROC curve shows the share of lesions found against the false marks an image, as the threshold falls. CPM is the
    mean of that share at 1/8, 1/4, 1/2, 1, 2, 4 and 8 false marks an image.
  AP50: >-
    Average precision as COCO defines it, where a box must overlap its lesion by half. It runs from 0 to 1.
  Pointing game: >-
    The share of the images with a lesion in which the model’s highest mark hits one.
