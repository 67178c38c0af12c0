"""What a task needs in order to have its replies scored by a judge."""
