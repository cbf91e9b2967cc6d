# A test cohort
_target_: cli.cohort.cohort
subjects: 40
name: twins
families: true
classes: [Female, Male]
broken: []
generated: true
