"""A few made-up rows in each layout of label file."""

LAYOUTS = {
    "plain": """image,patient,site,age,Mass,Rare sign
a.png,007,north,61,1,0
b.png,007,north,62,0,
c.png,008,south,35,0,1
""",
    "nih": """Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position
a.png,Hernia|Infiltration,0,3,76,F,PA
b.png,No Finding,1,3,017Y,F,AP
c.png,pleural thickening,0,4,414,M,PA
""",
    "chexpert": """Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema
CheXpert-v1.0/valid/patient00001/study1/view1_frontal.jpg,Female,68,Frontal,AP,,1.0
CheXpert-v1.0/valid/patient00001/study1/view2_lateral.jpg,Female,68,Lateral,,,-1.0
CheXpert-v1.0/valid/patient00002/study1/view1_frontal.jpg,Male,41,Frontal,PA,1.0,
""",
    "mimic": """subject_id,study_id,Edema,Fracture
10,50,1.0,-1.0
11,51,,0.0
12,52,1.0,
""",
    "padchest": """,ImageID,StudyDate_DICOM,PatientID,PatientBirth,PatientSex_DICOM,Projection,Labels
0,a.png,20140915,839860488694292331637988235681460987,1930.0,F,PA,"['atypical pneumonia', ' nodule']"
1,b.png,20150914,313572750430997347502932654319389875966,1960.0,M,L,"['pneumonia', '']"
2,c.png,20150717,50783093527901818115346441867348318648,,M,PA,
""",
    "vindr": """image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max
a,Cardiomegaly,3,R1,1,2,3,4
a,Cardiomegaly,3,R2,1,2,3,4
b,No finding,14,R1,,,,
a,Nodule/Mass,8,R3,1,2,3,4
a,Nodule/Mass,8,R3,5,6,7,8
c,Nodule/Mass,8,R1,1,2,3,4
c,Nodule/Mass,8,R2,1,2,3,4
c,Cardiomegaly,3,R2,1,2,3,4
""",
    "cxr-lt-2024": """\
dicom_id,subject_id,study_id,ViewPosition,ViewCodeSequence_CodeMeaning,fpath,Adenopathy,Azygos Lobe
d1,10,s50,PA,postero-anterior,files/p10/s50/d1.jpg,0,1
d3,11,s51,AP,antero-posterior,files/p11/s51/d3.jpg,1,0
""",
    "cxr-lt-2026": """ImageID,StudyDate_DICOM,PatientID,Normal,pneumoperitoneo
a.png,20140915,1.23E+38,1,0
b.png,20150914,1.23E+38,0,0
c.png,20150717,1e234567,0,1
""",
}

MIMIC_METADATA = """dicom_id,subject_id,study_id,ViewPosition
d1,10,50,PA
d2,10,50,LATERAL
d3,11,51,AP
d4,13,53,AP
"""
