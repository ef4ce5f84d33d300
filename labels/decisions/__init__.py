"""What follows a comparison: approving a setting, running it, and auditing the run."""
