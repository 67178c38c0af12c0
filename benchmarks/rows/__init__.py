"""One module a row. Each has `measure(bench)`, which yields figures and raises unless the work was really done."""
