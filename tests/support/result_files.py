"""DICOM Structured Reports as a product writes them, made with highdicom."""

import io

import highdicom as hd
import pydicom
from pydicom.sr.codedict import codes

PNEUMOTHORAX = hd.sr.CodedConcept("36118008", "SCT", "Pneumothorax")
NODULE = hd.sr.CodedConcept("27925004", "SCT", "Nodule")
CODES = "code,scheme,class,means\n36118008,SCT,Pneumothorax,\n27925004,SCT,Nodule,\n"
PRESENT, ABSENT = codes.SCT.Present, hd.sr.CodedConcept("2667000", "SCT", "Absent")
PERCENT = hd.sr.CodedConcept("%", "UCUM", "percent")


def private(value, meaning=None):
    return hd.sr.CodedConcept(value, "99ACME", meaning or value)


def image(study, number=1):
    """The header of image 1.2.STUDY.1.NUMBER, in study 1.2.STUDY with accession number A000STUDY."""
    header = pydicom.Dataset()
    header.SOPClassUID, header.Modality = pydicom.uid.DigitalXRayImageStorageForPresentation, "DX"
    header.StudyInstanceUID, header.SeriesInstanceUID = f"1.2.{study}", f"1.2.{study}.1"
    header.SOPInstanceUID, header.AccessionNumber = f"1.2.{study}.1.{number}", f"A000{study}"
    header.PatientID, header.PatientName, header.PatientSex = f"p{study}", "Doe^J", "O"
    header.Rows = header.Columns = 8
    for keyword in "PatientBirthDate", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName":
        setattr(header, keyword, "")
    return header


def _with(item, children):
    if children:
        item.ContentSequence = hd.sr.ContentSequence(children)
    return item


def coded(name, value, *children):
    return _with(hd.sr.CodeContentItem(name, value, "CONTAINS"), children)


def finding(value, *children):
    return coded(codes.DCM.Finding, value, *children)


def number(name, value, unit=codes.UCUM.NoUnits):
    return hd.sr.NumContentItem(name, value, unit, relationship_type="CONTAINS")


def text(name, value):
    return hd.sr.TextContentItem(name, value, "CONTAINS")


def container(name, *children):
    return _with(hd.sr.ContainerContentItem(name, relationship_type="CONTAINS"), children)


def group(of, finding_type=None, *, measured=(), evaluated=()):
    """A measurement group of TID 1500, from (name, value, unit) and (name, value)."""
    return hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(identifier="finding"),
        finding_type=finding_type,
        finding_sites=[hd.sr.FindingSite(codes.SCT.Lung, codes.SCT.Left)],
        source_images=[hd.sr.SourceImageForMeasurementGroup.from_source_image(each) for each in of],
        measurements=[hd.sr.Measurement(*each) for each in measured] or None,
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*each) for each in evaluated] or None,
    )


def measurement_report(of, *groups):
    device = hd.sr.ObserverContext(codes.DCM.Device, hd.sr.DeviceObserverIdentifyingAttributes(uid="1.2.99"))
    context = hd.sr.ObservationContext(observer_device_context=device)
    return _saved(of, hd.sr.MeasurementReport(context, private("cxr"), groups)[0])


def plain_report(of, *items):
    return _saved(of, _with(hd.sr.ContainerContentItem(private("report")), items))


def _saved(of, content):
    report = hd.sr.ComprehensiveSR(of, content, hd.UID(), 1, hd.UID(), 1, manufacturer="Acme")
    report.save_as(file := io.BytesIO())
    return file.getvalue()
