"""Classification's commands and metrics."""

from pathlib import Path

from cxrgate.task.definition import Auditing, Command, Condition, Metric, Task
from cxrgate.tasks.classify.options import ClassifyImportOptions, ClassifyRunOptions, upgrade_recipe

TASK = Task(
    name="classify",
    title="Classification of findings",
    folder=Path(__file__).parent,
    run=Command(
        "Classification: score findings with a classifier, a zero-shot model or a chat model.",
        ClassifyRunOptions,
        "cxrgate.tasks.classify.benchmark:Classification",
    ),
    import_=Command(
        "Score a predictions file against its labels.",
        ClassifyImportOptions,
        "cxrgate.tasks.classify.imported:ImportedScores",
    ),
    # At a glance, a comparison is the means, AP, AUROC, sensitivity and specificity.
    metrics=(
        Metric("map", "Mean AP"),
        Metric("mauroc", "Mean AUROC"),
        Metric("mf1", "Mean F1", at_threshold=True),
        Metric("mece", "Mean calibration error"),
        Metric("ap", "AP"),
        Metric("auroc", "AUROC"),
        Metric("ece", "Calibration error", compared=False),
        Metric("brier", "Brier score", compared=False),
        Metric("f1", "F1", at_threshold=True, compared=False),
        Metric("sensitivity", "Sensitivity", at_threshold=True),
        Metric("specificity", "Specificity", at_threshold=True),
        Metric("ppv", "Precision (PPV)", at_threshold=True, compared=False),
        Metric("npv", "NPV", at_threshold=True, compared=False),
        Metric("lr_positive", "Positive likelihood ratio", from_0_to_1=False, at_threshold=True),
        Metric("lr_negative", "Negative likelihood ratio", from_0_to_1=False, at_threshold=True),
        Metric("deployment_ppv", "PPV in deployment", at_threshold=True),
        Metric("deployment_npv", "NPV in deployment", at_threshold=True),
        Metric("decline_rate", "Decline rate", percent=True),
        Metric("sensitivity_at_specificity", "Sensitivity at a fixed specificity"),
        Metric("specificity_at_sensitivity", "Specificity at a fixed sensitivity"),
        Metric("partial_auroc", "Partial AUROC"),
        Metric("normals_cleared", "Normal studies cleared"),
        Metric("net_benefit", "Net benefit"),
        Metric("calibration_slope", "Calibration slope", from_0_to_1=False),
        Metric("calibration_intercept", "Calibration intercept", from_0_to_1=False),
    ),
    conditions=(
        Condition("unit", usual="image"),
        Condition("views", required=False),
        Condition("unpredicted_views", required=False),
    ),
    # Mean AUROC, unlike mAP, is not moved by the sample's being rich in rare classes.
    auditing=Auditing(metrics=("mauroc", "map"), agreement="cxrgate.tasks.classify.agreement:same_scores"),
    review="cxrgate.tasks.classify.sanity:warn_of_flat_scores",
    caveats="cxrgate.tasks.classify.sanity:caveats",
    summary_reuses={"class_cells": "subgroup_by IS NULL OR subgroup_by = 'site'"},
    kept_views=("class_bins",),
    upgrade_recipe=upgrade_recipe,
)
