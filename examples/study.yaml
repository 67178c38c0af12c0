# For `cxrgate report RUN --study FILE`. This one describes a test on the NIH ChestX-ray14 images, with the policy
# policies/triage.yaml. Replace every statement with your own. A key that is blank or absent is marked "To supply".
title: Accuracy of an AI model for pneumothorax triage on chest radiographs
intended_use: >-
  To move adult frontal chest radiographs with a suspected pneumothorax up a radiologist's worklist. Every image is
  still read, and the model's result is not a diagnosis.
reference_standard: >-
  The labels that NIH published with ChestX-ray14, which software mined from the radiology reports. No radiologist
  read the images again for this study.
sites:
  - NIH Clinical Center, Bethesda, United States, a research hospital
dates: Images taken from 1992 to 2015
prevalence:
  Pneumothorax: 0.02

objectives: To test whether the model meets the policy's acceptance criteria at a threshold of 0.05.
design: Retrospective, on a public data set.
eligibility: Frontal radiographs in the test split that the model's developers chose. No other image was excluded.
independence: The test images come from the same hospital as the training images, so this is an internal test.
limitations:
  - Labels that are mined from reports contain errors, which the confidence intervals do not allow for.
  - Many images with a pneumothorax show a chest drain, so a model can score well on patients who are already treated.
  - The cohort includes children, who are outside the intended use.
  - There is one hospital, so nothing here shows how the model does at another.
threshold:
sample_size:
ethics:
funding:
