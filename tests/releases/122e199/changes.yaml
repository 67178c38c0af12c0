# Where today's rows rightly differ from this release's. The only file here that may be edited.
#
# - {of: VIEW, where: {metric: hd95}, columns: [high], why: ...}  a corrected result; with no `columns`, whole rows
# - {of: TABLE, now: SELECT ..., why: ...}                        where a migration put a table's rows
# - {of: gate POLICY RUN, status: 3, why: ...}                    a corrected verdict, of a gate in study.json
# - {of: NAME IN surface.json, default: null, why: ...}           a default that gave a wrong result
#
# For the rows of a command, `of` is `gate POLICY RUN`, `compare` or `rerun VIEW`.
- {of: segmentation_cells, columns: [hd95_high], why: The stored bound did not allow for empty predictions.}
- {of: segmentation_metrics, columns: [hd95_high], why: The stored bound did not allow for empty predictions.}
- {of: cxrgate audit --sample, default: null, why: "An audit starts at 100 cases as before, and goes on while unsettled."}
- {of: Results.audit sample, default: null, why: As for --sample.}
- {of: metrics, where: {metric: hd95}, columns: [high], why: The stored bound did not allow for empty predictions.}
- {of: leaderboard, columns: [board], why: A board also depends on the unit and on a segmentation's classes.}
- {of: values podSecurityContext runAsUser, default: null, why: "Still 10001, but in the templates, where it does not override a parent chart's null."}
- {of: values podSecurityContext runAsGroup, default: null, why: As for runAsUser.}
- {of: values podSecurityContext fsGroup, default: null, why: As for runAsUser.}
