"""The one state of each item for each date. Every page, and every question before a run, reads it.

`day` works it out from the results of runs, the plan, and the runtime's word on what is stale.
`staleness` fetches that word. `states` says what follows for a run and for a whole pipeline.
"""
