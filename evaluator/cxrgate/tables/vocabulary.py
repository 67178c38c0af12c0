"""The findings of the public label sets, in their own order and spelling."""

# With the positives among the 142,928 training images, as a participant counted them.
CXR_LT_2026_TRAINING_IMAGES = 142_928
CXR_LT_2026 = {
    "Normal": 48_424,
    "aortic elongation": 9_821,
    "cardiomegaly": 12_837,
    "pleural effusion": 14_587,
    "Nodule": 9_158,
    "atelectasis": 7_887,
    "pleural thickening": 4_396,
    "aortic atheromatosis": 1_669,
    "Support Devices": 10_040,
    "alveolar pattern": 7_940,
    "fracture": 3_950,
    "Hernia": 1_915,
    "Emphysema": 1_438,
    "azygos lobe": 404,
    "Hydropneumothorax": 45,
    "Kyphosis": 3_576,
    "Mass": 345,
    "Pneumothorax": 491,
    "Subcutaneous Emphysema": 208,
    "pneumoperitoneo": 61,
    "vascular hilar enlargement": 5_025,
    "vertebral degenerative changes": 5_110,
    "hyperinflated lung": 6_018,
    "interstitial pattern": 8_044,
    "central venous catheter": 5_564,
    "hypoexpansion": 3_579,
    "bronchiectasis": 2_309,
    "hemidiaphragm elevation": 3_033,
    "sternotomy": 2_605,
    "calcified densities": 975,
}
CXR_LT_2026_UNSEEN = ("Scoliosis", "Osteopenia", "Bulla", "Infarction", "Adenopathy", "goiter")

NIH = (
    *("Atelectasis", "Cardiomegaly", "Effusion", "Infiltration", "Mass", "Nodule", "Pneumonia", "Pneumothorax"),
    *("Consolidation", "Edema", "Emphysema", "Fibrosis", "Pleural_Thickening", "Hernia"),
)
CHEXPERT = (
    *("No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion", "Edema"),
    *("Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion", "Pleural Other", "Fracture"),
    "Support Devices",
)
FINDINGS = (*CXR_LT_2026, *CXR_LT_2026_UNSEEN, *NIH, *CHEXPERT)
