# Which subjects make a cohort, and how they are labelled.
label: Gender  # the column that holds the classes; Gender and sex stand in for each other
family: auto  # the column that splits keep together: Family_ID or family, if present
families: null  # a second table that holds that column
subjects: null  # draw this many at random
seed: 0  # seeds that draw
exclude: []
skip_unlabelled: false
