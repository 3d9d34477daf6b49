"""Whether two models give the same answers: the checks behind `compare` and `pytensor compare`."""
