# Local records only
name: none
