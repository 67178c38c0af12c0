# The topics of STARD-AI and CLAIM, in our own words and order.
# key: the study file's key that answers it. part: the part of the report that answers it, and `shows` says how.
# supply: what is asked of the user when neither does.
- section: Purpose
  title: Title
  guidelines: STARD-AI, CLAIM
  key: title
  supply: A title that says that this is a test of an AI model’s accuracy.
- section: Purpose
  title: Summary
  guidelines: STARD-AI, CLAIM
  key: summary
  supply: The design, methods, results and conclusion, in brief.
- section: Purpose
  title: Intended use
  guidelines: STARD-AI, CLAIM
  key: intended_use
  supply: The clinical problem, who uses the model, on whom, and what follows from its result.
- section: Purpose
  title: Objectives
  guidelines: STARD-AI, CLAIM
  key: objectives
  supply: The question that the study set out to answer.
- section: Purpose
  title: Acceptance criteria
  guidelines: STARD-AI, CLAIM
  part: verdict
  shows: Each criterion, and whether the policy was registered beforehand
  supply: Gate the run on a policy.
- section: Patients and images
  title: Design
  guidelines: STARD-AI, CLAIM
  key: design
  supply: Whether the cases were collected before or after the study was planned.
- section: Patients and images
  title: Sites
  guidelines: STARD-AI, CLAIM
  key: sites
  supply: Where the cases came from, and in what setting of care.
- section: Patients and images
  title: Dates
  guidelines: STARD-AI, CLAIM
  key: dates
  supply: When the images were taken.
- section: Patients and images
  title: Eligibility
  guidelines: STARD-AI, CLAIM
  key: eligibility
  supply: Who could be included, who could not, and how they were found.
- section: Patients and images
  title: Sampling
  guidelines: STARD-AI, CLAIM
  key: sampling
  supply: Whether cases were consecutive, random or hand-picked, and any enrichment.
- section: Patients and images
  title: Sample size
  guidelines: STARD-AI, CLAIM
  key: sample_size
  supply: How many cases were planned, and why that many.
- section: Patients and images
  title: Acquisition
  guidelines: STARD-AI, CLAIM
  key: acquisition
  supply: The equipment and the protocol that made the images.
- section: Patients and images
  title: De-identification
  guidelines: CLAIM
  key: deidentification
  supply: How patients’ identities were protected.
- section: Reference standard
  title: Reference standard
  guidelines: STARD-AI, CLAIM
  key: reference_standard
  supply: How the truth was set, by whom, with what training, and why in that way.
- section: Reference standard
  title: Blinding and timing
  guidelines: STARD-AI
  key: blinding
  supply: What those who set the truth knew of the model’s results, what the model was given, and the time between the two.
- section: Reference standard
  title: Agreement on the truth
  guidelines: CLAIM
  key: agreement
  part: agreement
  shows: The readers’ agreement, and how disputes ended
  supply: How well those who set the truth agreed. A label file with a row for each read gives this.
- section: The model
  title: Model
  guidelines: STARD-AI, CLAIM
  key: model
  supply: Its maker, version, inputs, outputs and preprocessing.
- section: The model
  title: Development
  guidelines: STARD-AI, CLAIM
  key: development
  supply: How it was built, trained and chosen, and on what data.
- section: The model
  title: Independence of the test
  guidelines: STARD-AI, CLAIM
  key: independence
  supply: How test patients were kept out of training and tuning, and whether the test sites were new to the model.
- section: The model
  title: Choice of threshold
  guidelines: STARD-AI
  key: threshold
  supply: How each threshold was chosen, and whether before these results were seen.
- section: The model
  title: Explanations
  guidelines: CLAIM
  key: explainability
  supply: Any means of showing why it answered as it did, and how that was checked.
- section: Analysis and results
  title: Statistical methods
  guidelines: STARD-AI, CLAIM
  part: methods
  shows: The method of each interval
  supply: Finish the run.
- section: Analysis and results
  title: Missing and unclear results
  guidelines: STARD-AI, CLAIM
  part: flow
  shows: Counts of excluded, failed, declined and unlabelled cases
  supply: Finish the run.
- section: Analysis and results
  title: Flow of cases
  guidelines: STARD-AI, CLAIM
  part: flow
  shows: A diagram from the listed cases to the analysed ones
  supply: Finish the run.
- section: Analysis and results
  title: Who was studied
  guidelines: STARD-AI, CLAIM
  part: cohort
  shows: The cohort, by site and subgroup
  supply: Give the cases columns for sex and age, and run them again.
- section: Analysis and results
  title: Spectrum of disease
  guidelines: STARD-AI
  key: spectrum
  supply: How severe the disease was, and what the patients without it had.
- section: Analysis and results
  title: Results against the truth
  guidelines: STARD-AI, CLAIM
  part: tested
  shows: A 2×2 table for each gated finding
  supply: A table of the model’s calls against the truth. A policy that names a classified finding gives one.
- section: Analysis and results
  title: Accuracy and its precision
  guidelines: STARD-AI, CLAIM
  part: run
  shows: Each metric with its 95% confidence interval
  supply: Finish the run.
- section: Analysis and results
  title: Subgroups and fairness
  guidelines: STARD-AI, CLAIM
  part: subgroups
  shows: Accuracy at each site and in each subgroup
  supply: Give the cases a site or other columns to group by, and run them again.
- section: Analysis and results
  title: Robustness
  guidelines: CLAIM
  key: robustness
  part: audit
  shows: The audit’s findings
  supply: How it copes with changed images. An audit gives this.
- section: Analysis and results
  title: Errors
  guidelines: STARD-AI, CLAIM
  key: errors
  supply: A clinician’s review of the cases that it got wrong. The report picks out the worst.
- section: Analysis and results
  title: Harm
  guidelines: STARD-AI
  key: adverse_events
  supply: Any harm that came of the model or of the reference standard.
- section: Interpretation and governance
  title: Limitations
  guidelines: STARD-AI, CLAIM
  key: limitations
  supply: Sources of bias, and where the results may not hold.
- section: Interpretation and governance
  title: Implications
  guidelines: STARD-AI, CLAIM
  key: implications
  supply: What the results mean for practice.
- section: Interpretation and governance
  title: Ethics
  guidelines: STARD-AI
  key: ethics
  supply: The approval or waiver, and consent.
- section: Interpretation and governance
  title: Registration and protocol
  guidelines: STARD-AI, CLAIM
  key: registration
  supply: Where the study is registered, and where its protocol can be read.
- section: Interpretation and governance
  title: Availability
  guidelines: STARD-AI, CLAIM
  key: availability
  supply: Who can get the data, the model and its outputs, and how.
- section: Interpretation and governance
  title: Funding and interests
  guidelines: STARD-AI, CLAIM
  key: funding
  supply: Who paid, what part they played, and any commercial interest.
